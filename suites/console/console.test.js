const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const { readFileSync } = require('node:fs');
const { test } = require('node:test');
const { chromium } = require('playwright-core');

const base = `http://${process.env.MANTO_HOST}:8042`;
const markup = '<img src=x onerror=alert(1)>';

const setup = `CREATE KEYSPACE ops WITH replication = {'class': 'NetworkTopologyStrategy', 'replication_factor': 2};
  CREATE TABLE ops.logs (server text, at timestamp, millis int, message text, PRIMARY KEY (server, at));
  INSERT INTO ops.logs (server, at, millis, message)
    SELECT 'web-' || i % 2 * (1 + i % 11), to_timestamp(1767225600 + 60 * i), i % 97 + i % 11 * 9, repeat('x', 200) FROM range(20000) AS r(i);
  CREATE TABLE ops.odd ("${markup}" text PRIMARY KEY); INSERT INTO ops.odd ("${markup}") VALUES ('${markup}'), ('=1+1');
  CREATE TABLE ops.queue (server text, at timestamp, millis int, message text) ENGINE = Kafka('${process.env.MANTO_HOST}:1', 'logs', 'g', 'CSV');
  CREATE MATERIALIZED VIEW ops.load TO ops.logs AS SELECT * FROM ops.queue;
  CREATE TABLE ops.echo (server text) ENGINE = Kafka('${process.env.MANTO_HOST}:1', 'logs', 'g', 'CSV');
  CREATE MATERIALIZED VIEW ops.again TO ops.echo AS SELECT server FROM ops.queue;
  CREATE MATERIALIZED VIEW ops.per_server AS SELECT server, count(*) AS n FROM ops.logs GROUP BY server`;

test('every page works, and markup stays text', async (t) => {
  const created = await fetch(`${base}/query`, { method: 'POST', body: setup });
  assert.ok(created.ok, await created.text());
  const browser = await chromium.launch({
    executablePath: execFileSync('which', ['chromium']).toString().trim(), args: ['--disable-background-networking'],
  });
  t.after(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 1200, height: 760 } });
  page.setDefaultTimeout(60_000);
  const trouble = [];
  page.on('pageerror', (error) => trouble.push(error.message));
  page.on('dialog', (dialog) => trouble.push(`dialog: ${dialog.message()}`));
  page.on('request', (request) => request.url().includes(base) || trouble.push(`fetched ${request.url()}`));

  const see = (text) => page.locator('main').getByText(text).first().waitFor();
  const press = (name) => page.getByRole('button', { name }).click();
  const done = async (name) => {
    assert.equal(await page.locator('main img[src=x], [role=alert]').count(), 0, name);
    if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png`, fullPage: true });
  };
  const type = async (sql) => {
    await page.locator('.cm-content').fill(sql);
    await page.keyboard.press('Escape');
  };

  await page.goto(base);
  await see('rack3');
  await page.getByLabel('Table', { exact: true }).selectOption('ops.logs');
  await page.getByLabel('server').fill('web-0');
  await press('Locate');
  await page.locator('.marker').waitFor({ state: 'attached' });
  await see('Replicas');
  await done('ring');

  await page.getByRole('link', { name: 'Query' }).click();
  await type('SELECT * FROM ops.odd');
  await press('Run');
  await page.getByRole('cell', { name: markup, exact: true }).waitFor();
  const [download] = await Promise.all([page.waitForEvent('download'), press('Download CSV')]);
  assert.match(readFileSync(await download.path(), 'utf8'), /'=1\+1/);
  await press('Explain');
  await page.locator('pre').getByText('ops.odd').waitFor();
  await type('SELECT * FROM ');
  await page.keyboard.type('ops.per');
  await page.getByRole('option', { name: 'per_server' }).waitFor();
  await type('SELECT server, round(avg(millis)) AS mean_millis FROM ops.logs GROUP BY server ORDER BY 2 DESC');
  await press('Run');
  await see('12 rows');
  await done('query');

  for (const [table, verdict, value] of [['odd', 'This key is sound', markup], ['logs', 'is hot', 'web-0 (10,000)']]) {
    await page.goto(`${base}/#tables/ops.${table}`);
    await page.getByRole('heading', { name: `ops.${table}` }).waitFor();
    await press('Check the key');
    await see(verdict);
    await press('Profile the columns');
    await see('Most frequent');
    await see(value);
    await done(`table-${table}`);
  }

  await page.emulateMedia({ colorScheme: 'dark' });
  await page.getByRole('link', { name: 'Pipelines' }).click();
  await see('Kafka topic');
  await see('cannot reach the brokers');
  await done('pipelines');

  await page.getByRole('link', { name: 'Activity' }).click();
  await see('INSERT INTO ops.logs');
  await done('activity');
  assert.deepEqual(trouble, []);
});
