// Keeps one view alive per Streamlit component. A view is a module's default export:
// a class with constructor(root, send), update(data, unansweredEvents) and perhaps destroy().
import { element, loadStyle } from "./dom.js";
import { Outbox } from "./outbox.js";

const mounted = new WeakMap();

function open(parent, script) {
  const root = element("div.ab");
  const outbox = new Outbox();
  const holdExit = (click) => outbox.holdExit(click);
  addEventListener("click", holdExit, true);
  parent.append(root);
  const view = Promise.all([import(`./${script}`), loadStyle("base.css")]).then(([module]) => {
    root.view = new module.default(root, (event) => outbox.send(event));
    return root.view;
  });
  return { root, outbox, holdExit, view, edition: 0 };
}

export async function mount({ parentElement, data: bytes, setTriggerValue }) {
  const data = JSON.parse(new TextDecoder().decode(bytes));
  if (!mounted.has(parentElement)) mounted.set(parentElement, open(parentElement, data.script));
  const place = mounted.get(parentElement);
  const { root, outbox } = place;
  const view = await place.view;
  // Calls that waited for a script to load can arrive out of order.
  if (data.edition >= place.edition) {
    place.edition = data.edition;
    outbox.connect((delivery) => setTriggerValue("delivery", delivery), data);
    view.update(data.view, outbox.letters.map((letter) => letter.event));
  }
  // Streamlit also runs the cleanup of a superseded call, while the view is still on the page.
  return () =>
    setTimeout(() => {
      if (root.isConnected || !mounted.delete(parentElement)) return;
      outbox.close();
      removeEventListener("click", place.holdExit, true);
      view.destroy?.();
    });
}
