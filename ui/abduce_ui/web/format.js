/** A belief in per cent, never rounded to impossible or certain. */
function belief(probability) {
  if (probability === 0) return "0";
  if (probability === 1) return "100";
  if (probability < 0.0005) return "0+";
  return Math.min(99.9, 100 * probability).toFixed(1);
}

export function powerOfTen(exponent) {
  const raised = (digit) => (digit === "-" ? "⁻" : "⁰¹²³⁴⁵⁶⁷⁸⁹"[digit]);
  return `10${[...String(exponent)].map(raised).join("")}`;
}

export const whole = new Intl.NumberFormat("en").format;

export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

/** The figure on a node's bar: a degree of possibility from 0 to 1, or else a belief. */
export function barText(node, value, isBrief = false) {
  const isRound = (isBrief || node.errors) && value >= 0.005 && value < 0.995;
  if (!node.hasDegrees) return (node.errors ? "≈" : "") + (isRound ? (100 * value).toFixed(0) : belief(value));
  if (value === 0 || value === 1) return String(value);
  return value < 0.005 ? "0+" : Math.min(0.99, value).toFixed(2);
}
