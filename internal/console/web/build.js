// Bundles the console into ../static, with the licence of each package that ends up in the bundle.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';

const { metafile } = await build({
  entryPoints: ['src/main.ts'], outfile: '../static/console.js',
  bundle: true, minify: true, format: 'esm', metafile: true, legalComments: 'none',
  banner: { js: '// Built from ../web. It includes third-party code, whose licences are in licences.txt.' },
});
const packages = new Set(Object.keys(metafile.inputs).flatMap((file) => file.match(/^node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []));
const notices = [...packages].sort().map((directory) => {
  const { name, version } = JSON.parse(readFileSync(`${directory}/package.json`, 'utf8'));
  const licence = readdirSync(directory).find((file) => /^licen[cs]e/i.test(file));
  return `${name} ${version}\n\n${readFileSync(`${directory}/${licence}`, 'utf8')}`;
});
writeFileSync('../static/licences.txt', notices.join(`\n${'-'.repeat(80)}\n`));
