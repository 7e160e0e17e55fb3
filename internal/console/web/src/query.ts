import { PostgreSQL, sql } from '@codemirror/lang-sql';
import { HighlightStyle, syntaxHighlighting } from '@codemirror/language';
import { Prec } from '@codemirror/state';
import { keymap } from '@codemirror/view';
import { tags } from '@lezer/highlight';
import { basicSetup, EditorView } from 'codemirror';
import { query, quote, request, type Result, tables, text } from './api';
import { chart } from './chart';
import { type Child, count, failure, fill, grid, h, note, type Page, section, showWhenReady } from './dom';

const shownRows = 1000;

const highlighting = HighlightStyle.define([
  { tag: tags.keyword, color: 'var(--accent)' },
  { tag: [tags.string, tags.number], color: 'var(--string)' },
  { tag: tags.comment, color: 'var(--muted)' },
]);

/** The statement survives a visit to another page, but is never stored: it may hold a password. */
let draft: string | undefined;

/** Plots the numeric columns against the first column, if there are any. */
function plot(result: Result, signal: AbortSignal): Child {
  const numeric = result.columns.flatMap((column, i) => (i > 0 && /^(\w*int\w*|float|double|decimal|numeric|counter)/.test(column.type) ? [i] : []));
  if (numeric.length === 0 || result.rows.length < 2) return null;
  const series = Object.fromEntries(numeric.map((i) => [result.columns[i].name, result.rows.map((row) => (row[i] === null ? null : Number(row[i])))]));
  return section('Chart', chart(/^(time|date)/.test(result.columns[0].type) ? 'line' : 'bar', signal).draw(result.rows.map((row) => text(row[0])), series));
}

function drawResult(result: Result, millis: number, signal: AbortSignal): Child {
  const warnings = result.warnings?.map(failure);
  if (result.columns.length === 0) return section('Result', warnings, h('p', { class: 'good' }, `${result.command}: done in ${count(millis)} ms.`));
  const header = result.columns.map((column) => [column.name, ' ', h('small', {}, column.type)]);
  const cells = result.rows.map((row) => row.map((value) => (value === null ? h('span', { class: 'muted' }, 'null') : text(value))));
  const summary = `${result.truncated ? 'The first ' : ''}${count(cells.length)} rows in ${count(millis)} ms${result.truncated ? '; the download has all' : ''}.`;
  return [plot(result, signal), section('Result', warnings, note(summary), grid(header, cells, 'No rows.'))];
}

async function download(statement: string, signal: AbortSignal): Promise<void> {
  const response = await request('/query', { format: 'csv', spreadsheet: 'true' }, { method: 'POST', body: statement, signal });
  const href = URL.createObjectURL(await response.blob());
  h('a', { href, download: 'result.csv' }).click();
  URL.revokeObjectURL(href);
}

export const queryPage: Page = async (root, signal) => {
  const known = await tables();
  const schema = Object.fromEntries(known.map((table) => [`${table.keyspace}.${table.name}`, table.columns.map((column) => column.name)]));
  const example = known.find((table) => table.columns[0].kind === 'partition_key' && table.name !== 'kafka_dead_letters');
  draft ??= example ? `SELECT * FROM ${quote(example.keyspace)}.${quote(example.name)} LIMIT 100` : 'SELECT 1 + 1 AS two';

  const output = h('div');
  let running = new AbortController();
  /** Stops the previous statement, and with it its chart. */
  const start = (work: (signal: AbortSignal) => Promise<Child>) => {
    running.abort();
    running = new AbortController();
    void showWhenReady(output, () => work(AbortSignal.any([signal, running.signal])));
    return true;
  };
  const run = () => start(async (signal) => {
    const began = performance.now();
    const result = await query(draft!, shownRows, signal);
    return drawResult(result, performance.now() - began, signal);
  });
  const explain = () => start(async (signal) => section('Plan', h('pre', {}, (await query(`EXPLAIN ${draft}`, 0, signal)).rows.map(([line]) => `${text(line)}\n`))));
  const save = () => start((signal) => download(draft!, signal).then(() => note('Saved as result.csv.')));

  const editor = new EditorView({
    doc: draft,
    extensions: [
      Prec.highest(keymap.of([{ key: 'Mod-Enter', run }])), basicSetup, EditorView.lineWrapping, syntaxHighlighting(highlighting),
      sql({ dialect: PostgreSQL, schema, upperCaseKeywords: true }), EditorView.updateListener.of(({ state }) => (draft = state.doc.toString())),
    ],
  });
  signal.addEventListener('abort', () => editor.destroy());
  fill(root, section('SQL', editor.dom, h('div', { class: 'controls' },
    h('button', { class: 'primary', click: run }, 'Run'), h('button', { click: explain }, 'Explain'), h('button', { click: save }, 'Download CSV'),
    h('button', { click: () => running.abort(new Error('Stopped.')) }, 'Stop'),
    h('span', { class: 'muted' }, 'Ctrl-Enter runs, and Ctrl-Space completes.'))), output);
  editor.focus();
};
