import { type ComponentChild, render } from "preact";
import { keepKeys } from "./keys";
import style from "./styles/index.css";

const STYLE_ID = "flyte-nb-style";
const releases = new WeakMap<HTMLElement, () => void>();

/** Draws into an element, or draws it again. The result takes it all down. */
export function mount(content: ComponentChild, element: HTMLElement): () => void {
  addStyle(element);
  if (!releases.has(element)) releases.set(element, keepKeys(element));
  render(content, element);
  return () => {
    releases.get(element)?.();
    releases.delete(element);
    render(null, element);
  };
}

/** marimo draws each widget in a shadow tree, which the document's styles do not reach. */
function addStyle(element: HTMLElement): void {
  const root = element.getRootNode();
  const scope = root instanceof ShadowRoot ? root : document;
  // A notebook may have been opened with an older release's widget in it.
  const sheet =
    scope.getElementById(STYLE_ID) ??
    Object.assign(document.createElement("style"), { id: STYLE_ID });
  if (sheet.textContent !== style) sheet.textContent = style;
  if (!sheet.isConnected) (root instanceof ShadowRoot ? root : document.head).append(sheet);
}
