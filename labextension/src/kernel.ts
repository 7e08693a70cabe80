// Requests and replies over a widget's comm.

import type { Transport } from "./source";

export interface WidgetModel {
  get(trait: string): unknown;
  set(trait: string, value: unknown): void;
  save_changes(): void;
  send(message: unknown): void;
  on(event: string, listener: (message: never) => void): void;
  off(event: string, listener: (message: never) => void): void;
}

export function connect(model: WidgetModel): { transport: Transport; disconnect(): void } {
  // Every view of a widget hears every reply.
  const view = Math.random().toString(36).slice(2);
  const waiting = new Map<string, (reply: unknown) => void>();
  let sent = 0;

  function onMessage({ id, reply }: { id: string; reply: unknown }) {
    waiting.get(id)?.(reply);
    waiting.delete(id);
  }

  model.on("msg:custom", onMessage);
  return {
    transport: (request) =>
      new Promise((resolve) => {
        const id = `${view}-${sent++}`;
        waiting.set(id, resolve);
        model.send({ id, request });
      }),
    disconnect() {
      model.off("msg:custom", onMessage);
      waiting.clear();
    },
  };
}
