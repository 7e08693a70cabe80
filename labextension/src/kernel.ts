// Requests and replies over a widget's comm.

import { Source } from "./source";

interface Kernel {
  status: string;
  isDisposed: boolean;
}

export interface WidgetModel {
  get(trait: string): unknown;
  set(trait: string, value: unknown): void;
  save_changes(): void;
  send(message: unknown): void;
  on(event: string, listener: (message: never) => void): void;
  off(event: string, listener: (message: never) => void): void;
  /** Only Jupyter's front ends have one. */
  widget_manager?: { kernel?: Kernel | null };
}

const WATCH_MS = 500;
const ENDED = ["restarting", "autorestarting", "terminating", "dead"];

export function connect(model: WidgetModel): { source: Source; disconnect(): void } {
  // Every view of a widget hears every reply.
  const view = Math.random().toString(36).slice(2);
  const waiting = new Map<string, (reply: unknown) => void>();
  let sent = 0;
  const source = new Source(
    (request) =>
      new Promise((resolve) => {
        const id = `${view}-${sent++}`;
        waiting.set(id, resolve);
        model.send({ id, request });
      }),
    true,
  );

  function onMessage({ id, reply }: { id: string; reply: unknown }) {
    waiting.get(id)?.(reply);
    waiting.delete(id);
  }

  // ipywidgets announces a restart, but not a kernel that has died, was shut down or replaced.
  const lose = () => source.lose();
  const kernel = model.widget_manager?.kernel;
  const watch = setInterval(() => {
    if (source.isLive && kernel && (kernel.isDisposed || ENDED.includes(kernel.status))) lose();
  }, WATCH_MS);
  model.on("comm_live_update", lose);
  model.on("msg:custom", onMessage);
  return {
    source,
    disconnect() {
      clearInterval(watch);
      model.off("comm_live_update", lose);
      model.off("msg:custom", onMessage);
      waiting.clear();
    },
  };
}
