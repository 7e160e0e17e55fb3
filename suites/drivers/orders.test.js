// An application on the Node driver.
const assert = require('node:assert/strict');
const { test } = require('node:test');
const { Client, concurrent, types } = require('cassandra-driver');

test('orders', async (t) => {
  const client = new Client({ contactPoints: [process.env.MANTO_HOST], localDataCenter: 'datacenter1' });
  t.after(() => client.shutdown());
  await client.execute("CREATE KEYSPACE node WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}");
  await client.execute('CREATE TYPE node.address (city text, zip int)');
  await client.execute(`CREATE TABLE node.orders (customer uuid, id int, ship_to frozen<address>, items map<text, int>,
    PRIMARY KEY (customer, id))`);
  await client.execute('CREATE TABLE node.visits (page text PRIMARY KEY, n counter)');
  assert.deepEqual((await client.metadata.getTable('node', 'orders')).clusteringKeys.map((c) => c.name), ['id']);

  const customer = types.Uuid.random();
  const insert = 'INSERT INTO node.orders (customer, id, ship_to, items) VALUES (?, ?, ?, ?)';
  const orders = Array.from({ length: 300 }, (_, id) => [customer, id, { city: 'Oslo', zip: id }, { tea: id }]);
  await concurrent.executeConcurrent(client, insert, orders.slice(2));
  await client.batch(orders.slice(0, 2).map((params) => ({ query: insert, params })), { prepare: true });

  const read = [];
  const options = { prepare: true, fetchSize: 16 };
  for await (const row of await client.execute('SELECT * FROM node.orders WHERE customer = :customer', { customer }, options)) {
    read.push([customer, row.id, row.ship_to, row.items]);
  }
  assert.deepEqual(read, orders);

  const again = await client.execute(`${insert} IF NOT EXISTS`, orders[0], { prepare: true });
  assert.equal(again.wasApplied(), false);
  await Promise.all(orders.map(() => client.execute("UPDATE node.visits SET n = n + 1 WHERE page = '/'")));
  assert.equal((await client.execute('SELECT n FROM node.visits')).first().n.toNumber(), 300);
  await assert.rejects(client.execute('SELECT * FROM node.nothing'), { code: types.responseErrorCodes.invalid });
});
