// Keeps what is typed inside a view from the notebook around it, where "d d" deletes a cell.

/** The result undoes it. */
export function keepKeys(element: HTMLElement): () => void {
  let focused: HTMLElement | undefined;

  function onFocus({ target }: FocusEvent) {
    focused = target as HTMLElement;
    // A shortcut whose selector matches the focused element never looks at its ancestors.
    focused.dataset.lmSuppressShortcuts = "true";
  }

  function onBlur({ relatedTarget }: FocusEvent) {
    if (relatedTarget) focused = undefined;
  }

  function onKey(event: KeyboardEvent) {
    event.stopPropagation();
    // JupyterLab cancels Enter in a notebook before it arrives here.
    const isPressable = event.target instanceof HTMLButtonElement;
    if (event.key === "Enter" && isPressable && !event.ctrlKey && !event.shiftKey) {
      event.preventDefault();
      event.target.click();
    }
  }

  // When the focused element goes away, the notebook would get the next key.
  const watcher = new MutationObserver(() => {
    if (!focused || focused.isConnected || document.activeElement !== document.body) return;
    const next = element.querySelector<HTMLElement>('[role="tab"][aria-selected="true"]');
    (next ?? element).focus({ preventScroll: true });
  });

  element.tabIndex = -1; // so that a click on plain text also keeps the focus inside
  element.style.outline = "none";
  element.addEventListener("focusin", onFocus);
  element.addEventListener("focusout", onBlur);
  element.addEventListener("keydown", onKey);
  watcher.observe(element, { childList: true, subtree: true });
  return () => {
    watcher.disconnect();
    element.removeEventListener("focusin", onFocus);
    element.removeEventListener("focusout", onBlur);
    element.removeEventListener("keydown", onKey);
  };
}
