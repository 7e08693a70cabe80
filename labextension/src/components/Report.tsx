import { useMemo, useState } from "preact/hooks";
import { sandboxed } from "../sandbox";

export function Report({ html }: { html: string }) {
  const [runsScripts, setRunsScripts] = useState(false);
  const page = useMemo(() => sandboxed(html, runsScripts), [html, runsScripts]);
  return (
    <div class="fnb-report">
      <div class="fnb-bar">
        <button type="button" onClick={() => setRunsScripts(!runsScripts)}>
          {runsScripts ? "Stop its scripts" : "Run its scripts"}
        </button>
        <span role="status">
          In a sandbox: it cannot reach Jupyter, or load from the network.
          {runsScripts && " A script can still make the browser contact a host."}
        </span>
      </div>
      <iframe
        key={runsScripts}
        title="Sandbox"
        sandbox={runsScripts ? "allow-scripts" : ""}
        referrerpolicy="no-referrer"
        srcdoc={page}
      />
    </div>
  );
}
