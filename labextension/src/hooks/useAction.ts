import { useState } from "preact/hooks";
import { messageOf } from "../source";

/** Work that a press starts: one at a time, and with its failure as text. */
export function useAction() {
  const [state, setState] = useState<{ isBusy?: boolean; isDone?: boolean; error?: string }>({});
  async function run(work: () => Promise<unknown>) {
    if (state.isBusy) return;
    setState({ isBusy: true });
    try {
      await work();
      setState({ isDone: true });
    } catch (error) {
      setState({ error: messageOf(error) });
    }
  }
  return { ...state, run, reset: () => state.isBusy || setState({}) };
}
