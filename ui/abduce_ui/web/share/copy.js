// A link to the open work, and the button that copies it.
import { element, loadStyle, setText } from "../dom.js";

await loadStyle("share/share.css");

const LABEL = "Copy link";
const OWN_COMPUTER = ["127.0.0.1", "localhost", "[::1]"];

export default class CopyLink {
  constructor(root) {
    this.field = element("input.ab-field", {
      readonly: "",
      "aria-label": "Link",
      onclick: () => this.field.select(),
    });
    this.button = element("button.ab-labelled.ab-primary", { onclick: () => this.copy() }, LABEL);
    this.note = element("div.ab-copy-note");
    root.append(element("div.ab-row.ab-copy", {}, this.field, this.button), this.note);
  }

  update({ ending, note }) {
    const { href, hostname, host } = new URL(ending, document.baseURI);
    const local = ` Its reader runs Abduce too, and puts their own address in place of ${host}.`;
    if (href !== this.field.value) setText(this.button, LABEL);
    this.field.value = href;
    setText(this.note, note + (OWN_COMPUTER.includes(hostname) ? local : ""));
  }

  copy() {
    this.field.select();
    // Unlike navigator.clipboard, this also works on a class's server that has no HTTPS.
    setText(this.button, document.execCommand("copy") ? "✓ Copied" : "Press Ctrl+C");
  }
}
