// A stored page as the source of a sandboxed frame.

const POLICY = [
  "default-src 'none'",
  "style-src 'unsafe-inline'",
  "img-src data: blob:",
  "font-src data:",
  "media-src data: blob:",
  "form-action 'none'",
];
const FRAME_DEPTH = 3;

/** A policy does not stop a link from opening a connection ahead of time. */
function withoutLinks(html: string, depth: number): string {
  const page = new DOMParser().parseFromString(html, "text/html");
  for (const element of page.querySelectorAll("link, base, meta[http-equiv]")) element.remove();
  for (const element of page.querySelectorAll("a, area")) {
    for (const name of ["href", "xlink:href"]) {
      if (!element.getAttribute(name)?.startsWith("#")) element.removeAttribute(name);
    }
  }
  for (const frame of page.querySelectorAll("iframe, frame")) {
    frame.removeAttribute("src");
    const inner = frame.getAttribute("srcdoc") ?? "";
    frame.setAttribute("srcdoc", depth ? withoutLinks(inner, depth - 1) : "");
  }
  // Otherwise "#part" would be a place in Jupyter's own page.
  page.head.prepend(Object.assign(page.createElement("base"), { href: "about:srcdoc" }));
  return `<!doctype html>${page.documentElement.outerHTML}`;
}

/**
 * The page goes into a second frame, which inherits the policy. Only the policy of the document
 * around a frame can stop that frame from going to another address.
 */
export function sandboxed(html: string, runsScripts: boolean): string {
  const scripts = runsScripts ? ["script-src 'unsafe-inline' 'unsafe-eval'"] : [];
  const outer = document.implementation.createHTMLDocument("Page");
  const policy = outer.createElement("meta");
  policy.httpEquiv = "Content-Security-Policy";
  policy.content = [...POLICY, ...scripts].join("; ");
  const frame = outer.createElement("iframe");
  frame.title = "The stored page";
  frame.setAttribute("style", "position:fixed;inset:0;width:100%;height:100%;border:0");
  frame.setAttribute("srcdoc", withoutLinks(html, FRAME_DEPTH));
  return `<!doctype html><html lang="en">${policy.outerHTML}${frame.outerHTML}`;
}
