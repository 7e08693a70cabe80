import { LabIcon } from "@jupyterlab/ui-components";

export const literalIcon = new LabIcon({
  name: "flyte-nb:literal",
  svgstr: `<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 22 22">
    <g class="jp-icon-selectable" fill="#8b5cf6">
      <path d="M3 3h8v4H3zm7 6h9v4h-9zm0 6h9v4h-9zM5 7h2v3h3v2H7v4h3v2H5z"/>
    </g>
  </svg>`,
});
