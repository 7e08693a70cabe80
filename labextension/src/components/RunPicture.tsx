// A run's graph and its timeline. Both are drawn from the node alone, so saved views have them too.

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { duration, ticksUpTo } from "../format";
import { arrange, arrowThrough, nearest, type Point, timesOf } from "../graph";
import { useAction } from "../hooks/useAction";
import type { Box, Diagram } from "../model";
import { Pending } from "./parts";

const DIRECTIONS: Record<string, Point> = {
  ArrowLeft: { x: -1, y: 0 },
  ArrowRight: { x: 1, y: 0 },
  ArrowUp: { x: 0, y: -1 },
  ArrowDown: { x: 0, y: 1 },
};
const MARKS = {
  cause: "the cause",
  stuck: "did not finish",
  path: "upstream of the marked action",
};
const MARGIN = 12;
const RULER = document.createElement("canvas").getContext("2d");

interface Props {
  diagram: Diagram;
  isTimeline: boolean;
  onOpen(path: string, box?: Box): void;
  /** Gives the diagram with all of its links. A saved view cannot. */
  readWhole?(): Promise<Diagram>;
}

interface Parts extends Pick<Props, "diagram" | "onOpen"> {
  isUnfolded(index: number): boolean;
  onFold(index: number): void;
}

export function picturesOf(diagram?: Diagram): string[] {
  if (!diagram) return [];
  return diagram.seconds === undefined ? ["Graph"] : ["Graph", "Timeline"];
}

export function RunPicture({ isTimeline, onOpen, readWhole, ...props }: Props) {
  const [whole, setWhole] = useState<Diagram>();
  const [toggled, setToggled] = useState<Record<number, boolean>>({});
  const reading = useAction();
  const diagram = whole ?? props.diagram;
  const isUnfolded = useMemo(
    () => (index: number) => toggled[index] ?? diagram.boxes[index]?.unfolded ?? false,
    [toggled, diagram],
  );
  const onFold = (index: number) => setToggled({ ...toggled, [index]: !isUnfolded(index) });
  const parts = { diagram, isUnfolded, onFold, onOpen };
  if (isTimeline) return <Timeline {...parts} />;

  const read = () => reading.run(async () => setWhole(await readWhole?.()));

  return (
    <>
      <RunGraph {...parts} />
      {diagram.note && (
        <p class="fnb-note fnb-legend" role="status">
          {diagram.note} {diagram.isPartial && !readWhole && "The explorer can look further."}
          {diagram.isPartial && readWhole && (
            <button type="button" onClick={read}>
              {reading.isBusy ? "Reading…" : "Find all arrows"}
            </button>
          )}
        </p>
      )}
      {reading.error && <Pending error={reading.error} />}
    </>
  );
}

/** One of its buttons is reached by Tab, and the others from there by the arrow keys. */
function useRoving(first: string) {
  const [current, setCurrent] = useState(first);
  const group = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (!group.current?.querySelector('[tabindex="0"]')) setCurrent("0"); // it was folded away
  });

  function onKeyDown(event: KeyboardEvent) {
    const direction = DIRECTIONS[event.key];
    if (!direction) return;
    event.preventDefault();
    const placeOf = (element: Element) => {
      const { x, y, width, height } = element.getBoundingClientRect();
      return { x: x + width / 2, y: y + height / 2 };
    };
    const stops = [...(group.current?.querySelectorAll("button") ?? [])];
    stops[nearest(stops.map(placeOf), placeOf(event.target as Element), direction)]?.focus();
  }

  const stop = (id: string) => ({
    type: "button" as const,
    tabIndex: id === current ? 0 : -1,
    onFocus: () => setCurrent(id),
  });
  return { group: { ref: group, onKeyDown }, stop };
}

function classesOf({ tone, reused, mark }: Box): string {
  return `fnb-tone-${reused ? "reused" : tone} ${mark ? `fnb-on-${mark}` : ""}`;
}

function describe(box: Box): string {
  const name = box.name && box.name !== box.label ? ` (${box.name})` : "";
  const said = `${box.label}${name} ${timesOf(box)}`.trim();
  return `${said}: ${box.detail}${box.mark ? `, ${MARKS[box.mark]}` : ""}`;
}

function RunGraph({ diagram, isUnfolded, onFold, onOpen }: Parts) {
  const [room, setRoom] = useState(0);
  const start = diagram.boxes.findIndex(({ mark }) => mark === "cause" || mark === "stuck");
  const { group, stop } = useRoving(`${Math.max(0, start)}`);
  const widthOf = (text: string, style: string) => {
    if (!RULER) return 0;
    RULER.font = `${style} ${getComputedStyle(group.ref.current ?? document.body).fontFamily}`;
    return RULER.measureText(text).width;
  };
  const laid = useMemo(
    () => arrange({ diagram, isUnfolded, widthOf }, room || 1000),
    [diagram, isUnfolded, room],
  );
  const { width, height, scale, isDownward } = laid;

  useLayoutEffect(() => {
    const element = group.ref.current;
    if (!element) return;
    // With a scroll bar's width to spare, or its coming and going would change the layout.
    const measure = () => element.offsetWidth && setRoom(element.offsetWidth - 2 * MARGIN - 16);
    const observer = new ResizeObserver(measure);
    observer.observe(element);
    measure();
    return () => observer.disconnect();
  }, []);

  // The cause comes into sight without moving the notebook.
  useLayoutEffect(() => {
    const [element, cause] = [group.ref.current, laid.boxes.find(({ index }) => index === start)];
    if (!element || !cause) return;
    element.scrollLeft = (cause.x + cause.width) * scale + 2 * MARGIN - element.clientWidth;
    element.scrollTop = (cause.y + cause.height) * scale + 2 * MARGIN - element.clientHeight;
  }, [room, diagram]);

  return (
    <div class="fnb-graph" role="group" aria-label="Graph" {...group}>
      <div style={{ width: width * scale, height: height * scale }}>
        <div style={{ width, height, scale: `${scale}` }}>
          {laid.boxes.map(({ box, index, x, y, ...size }) => (
            <div
              key={index}
              class={`fnb-box ${classesOf(box)} ${box.count ? "fnb-pile" : ""}`}
              data-unfolded={box.unfolded === undefined ? undefined : isUnfolded(index)}
              style={{ left: x, top: y, ...size }}
            >
              <button
                {...stop(`${index}`)}
                title={describe(box)}
                aria-label={describe(box)}
                onClick={() => onOpen(box.path, box)}
              >
                <span class="fnb-name">
                  {box.label} <span>{timesOf(box)}</span>
                </span>
                <small>{box.detail}</small>
              </button>
              {box.unfolded !== undefined && (
                <button
                  {...stop(`fold ${index}`)}
                  class="fnb-fold"
                  aria-label={`Actions of ${box.label}`}
                  aria-expanded={isUnfolded(index)}
                  onClick={() => onFold(index)}
                />
              )}
            </div>
          ))}
          <svg width={width} height={height} aria-hidden="true">
            {laid.links.map(({ link, points }) => {
              const { line, head } = arrowThrough(points, isDownward);
              return (
                // biome-ignore lint/a11y/noStaticElementInteractions: its label takes the keys
                <g class={link.marked ? "fnb-on-path" : ""} onClick={() => onOpen(link.path)}>
                  <path class="fnb-reach" d={line} />
                  <path class={link.isGuess ? "fnb-guess" : ""} d={line} />
                  <path class="fnb-tip" d={head} />
                </g>
              );
            })}
          </svg>
          {laid.links.map(({ link, x, y }) => {
            const [from, to] = [link.source, link.target].map((end) => diagram.boxes[end]?.label);
            const said = `${link.label}, from ${from} to ${to}${link.isGuess ? ", inferred" : ""}`;
            return (
              <button
                key={`${link.source} ${link.target}`}
                {...stop(`${link.source} ${link.target}`)}
                class="fnb-link"
                style={{ left: x, top: y }}
                title={said}
                aria-label={said}
                onClick={() => onOpen(link.path)}
              >
                {link.label}
              </button>
            );
          })}
        </div>
      </div>
    </div>
  );
}

function Timeline({ diagram, isUnfolded, onFold, onOpen }: Parts) {
  const { boxes, seconds = 0, started } = diagram;
  const { group, stop } = useRoving("0");
  // A parent comes before what is in it.
  const depths: (number | undefined)[] = [];
  for (const { parent } of boxes) {
    const above = parent === undefined ? -1 : isUnfolded(parent) ? depths[parent] : undefined;
    depths.push(above === undefined ? undefined : above + 1);
  }
  const ticks = ticksUpTo(seconds);
  const step = ticks[1] ? `${(100 * ticks[1].at) / seconds}%` : "100%";
  return (
    <>
      <div
        class="fnb-timeline"
        role="group"
        aria-label="Timeline"
        style={{ "--step": step }}
        {...group}
      >
        <div class="fnb-scale" aria-hidden="true">
          {ticks.map(({ at, label }) => (
            <span style={{ left: `${(100 * at) / seconds}%` }}>{label}</span>
          ))}
        </div>
        {boxes.map(
          (box, index) =>
            depths[index] !== undefined && (
              <div
                key={index}
                class={`fnb-lane ${classesOf(box)}`}
                style={{ "--level": depths[index] }}
              >
                {box.unfolded !== undefined && (
                  <button
                    {...stop(`fold ${index}`)}
                    class="fnb-fold"
                    aria-label={`Actions of ${box.label}`}
                    aria-expanded={isUnfolded(index)}
                    onClick={() => onFold(index)}
                  />
                )}
                <button
                  {...stop(`${index}`)}
                  aria-label={[describe(box), ...(box.periods ?? []).map((p) => p[1])].join("; ")}
                  onClick={() => onOpen(box.path, box)}
                >
                  <span class="fnb-name" title={describe(box)}>
                    {box.label} <span>{timesOf(box)}</span>
                  </span>
                  <span class="fnb-track">
                    {box.periods?.map(([kind, label, start, end]) => (
                      <span
                        class={`fnb-tone-${kind}`}
                        title={label}
                        style={{ left: `${Number(start)}%`, width: `${end - start}%` }}
                      />
                    ))}
                  </span>
                  <small title={box.detail}>{box.detail}</small>
                </button>
              </div>
            ),
        )}
      </div>
      <p class="fnb-note">
        {duration(seconds)} from {started}. A grey line is a wait; point at a bar for more.
      </p>
    </>
  );
}
