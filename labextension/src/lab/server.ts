import { URLExt } from "@jupyterlab/coreutils";
import { ServerConnection } from "@jupyterlab/services";
import { Source } from "../source";

export function serverSource(file: string, settings: ServerConnection.ISettings): Source {
  const url = URLExt.join(settings.baseUrl, "flyte-nb", "query");
  return new Source(async (request) => {
    const init = { method: "POST", body: JSON.stringify({ file, request }) };
    const response = await ServerConnection.makeRequest(url, init, settings);
    if (!response.headers.get("content-type")?.includes("json")) {
      throw new Error("The flyte_nb server extension is not running. Restart Jupyter to load it.");
    }
    const reply = await response.json();
    return response.ok ? reply : { error: reply.message ?? response.statusText };
  }, false);
}
