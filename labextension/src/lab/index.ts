// The JupyterLab adapter.

import { commandsPlugin } from "./commands";
import { rendererPlugin } from "./renderer";
import { viewerPlugin } from "./viewer";

export default [rendererPlugin, viewerPlugin, commandsPlugin];
