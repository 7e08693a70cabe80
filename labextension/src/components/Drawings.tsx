// A node's charts and pictures. They are drawn from the node alone, so saved views have them too.

import { endsOf } from "../format";
import { type Bar, CHART_HEIGHT, CHART_WIDTH, type Chart, type Node, type Picture } from "../model";

export function Drawings({ node: { charts = [], bars = [], pictures = [] } }: { node: Node }) {
  if (!(charts.length || bars.length || pictures.length)) return null;
  return (
    <div class={`fnb-drawings ${pictures.length > 1 ? "fnb-gallery" : ""}`}>
      {pictures.map((picture) => (
        <figure>
          <Image picture={picture} />
          {picture.label && <figcaption>{picture.label}</figcaption>}
        </figure>
      ))}
      {charts.map((chart) => (
        <Plot chart={chart} />
      ))}
      {bars.length > 0 && <Bars bars={bars} />}
    </div>
  );
}

/** A saved notebook may hold anything, and an address would be fetched. */
export function Image({ picture: { uri, crisp } }: { picture: Picture }) {
  if (!uri.startsWith("data:image/webp;")) return null;
  return <img src={uri} alt="Preview" class={crisp ? "fnb-crisp" : ""} />;
}

function Plot({ chart: { title, x, y, line, area, gaps } }: { chart: Chart }) {
  const [[left, right], [low, high]] = [endsOf(...x), endsOf(...y)];
  return (
    <figure class="fnb-plot">
      <figcaption>
        {title}
        {gaps && "; red marks NaN, infinite or missing"}
      </figcaption>
      <div class="fnb-ticks fnb-vertical">
        <span title={y[1]}>{high}</span>
        <span title={y[0]}>{low}</span>
      </div>
      <svg
        viewBox={`0 0 ${CHART_WIDTH} ${CHART_HEIGHT}`}
        preserveAspectRatio="none"
        role="img"
        aria-label={`Chart: ${title}, from ${y[0]} to ${y[1]}`}
      >
        <path class="fnb-gaps" d={gaps} />
        <path class="fnb-area" d={area} />
        <path class="fnb-curve" d={line} />
      </svg>
      <div class="fnb-ticks">
        <span title={x[0]}>{left}</span>
        <span title={x[1]}>{right}</span>
      </div>
    </figure>
  );
}

function Bars({ bars }: { bars: Bar[] }) {
  return (
    <table class="fnb-table fnb-bars">
      <tbody>
        {bars.map(([label, text, start, end]) => (
          <tr>
            <th scope="row">
              <span class="fnb-wrapped">{label}</span>
            </th>
            <td class="fnb-number">{text}</td>
            <td>
              <div style={{ marginLeft: `${Number(start)}%`, width: `${end - start}%` }} />
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
