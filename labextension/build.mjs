// Builds both front ends into flyte_nb/static: the anywidget bundle and the prebuilt extension.
import { execFileSync } from "node:child_process";
import { copyFileSync, rmSync } from "node:fs";
import { basename } from "node:path";
import { build } from "esbuild";

const STATIC = "../flyte_nb/static";

const styleAsText = {
  name: "style-as-text",
  setup(builder) {
    builder.onLoad({ filter: /\.css$/ }, async ({ path }) => {
      const sheet = await build({ entryPoints: [path], bundle: true, minify: true, write: false });
      return { contents: sheet.outputFiles[0].text, loader: "text" };
    });
  },
};

const shared = {
  bundle: true,
  format: "esm",
  target: "es2022",
  plugins: [styleAsText],
  banner: { js: "/*! Includes Preact and dagre, MIT licence; see flyte_nb/static/LICENSE-*. */" },
};

rmSync(STATIC, { recursive: true, force: true });
await build({
  ...shared,
  entryPoints: ["src/widget.tsx"],
  outfile: `${STATIC}/widget.js`,
  minify: true,
});
await build({
  ...shared,
  entryPoints: ["src/lab/index.ts"],
  outfile: "lib/index.js",
  external: ["@jupyterlab/*", "@lumino/*"],
});
execFileSync(
  process.execPath,
  [
    "node_modules/@jupyter/builder/lib/build-labextension.js",
    "--core-package-file",
    "node_modules/@jupyterlab/core-meta/core.package.json",
    ".",
  ],
  { stdio: "inherit" },
);
for (const folder of [STATIC, `${STATIC}/lab`]) {
  for (const name of ["preact", "@dagrejs/dagre", "@dagrejs/graphlib"]) {
    copyFileSync(`node_modules/${name}/LICENSE`, `${folder}/LICENSE-${basename(name)}.txt`);
  }
}
