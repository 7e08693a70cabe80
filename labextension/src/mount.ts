import { type ComponentChild, render } from "preact";
import style from "./styles/index.css";

const STYLE_ID = "flyte-nb-style";

/** Draws into an element. The result takes it all down again. */
export function mount(content: ComponentChild, element: HTMLElement): () => void {
  if (!document.getElementById(STYLE_ID)) {
    const sheet = Object.assign(document.createElement("style"), { id: STYLE_ID });
    sheet.textContent = style;
    document.head.append(sheet);
  }
  // JupyterLab would otherwise take the arrow keys for moving between cells.
  element.dataset.lmSuppressShortcuts = "true";
  render(content, element);
  return () => render(null, element);
}
