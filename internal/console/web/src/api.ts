// The node's HTTP API.

type Parameters = Record<string, string | string[]>;

export async function request(path: string, parameters: Parameters = {}, init: RequestInit = {}): Promise<Response> {
  const query = new URLSearchParams(Object.entries(parameters).flatMap(([name, value]) => [value].flat().map((v) => [name, v])));
  const response = await fetch(`${location.origin}${path}?${query}`, init);
  if (!response.ok) throw new Error((await response.json().catch(() => ({}))).error ?? response.statusText);
  return response;
}

export async function get<T>(path: string, parameters: Parameters = {}, signal?: AbortSignal): Promise<T> {
  return (await request(path, parameters, { signal })).json();
}

export interface Result {
  columns: { name: string; type: string }[];
  /** Scalars come as strings, since JavaScript's numbers would round them. */
  rows: unknown[][];
  command: string;
  truncated?: boolean;
  warnings?: string[];
  error?: string;
}

export async function query(sql: string, limit = 0, signal?: AbortSignal): Promise<Result> {
  const response = await request('/query', { strings: 'true', limit: String(limit) }, { method: 'POST', body: sql, signal });
  const result: Result = await response.json();
  if (result.error) throw new Error(result.error);
  return { ...result, columns: result.columns ?? [], rows: result.rows ?? [] };
}

export const text = (value: unknown) => (value === null ? '' : typeof value === 'string' ? value : JSON.stringify(value));

export const rows = async (sql: string) => (await query(sql)).rows.map((row) => row.map(text));

export const quote = (name: string) => (/^[a-z][a-z0-9_]*$/.test(name) ? name : `"${name.replaceAll('"', '""')}"`);

export interface Table {
  keyspace: string;
  name: string;
  /** In the order of the key, and then by name. */
  columns: { name: string; type: string; kind: string }[];
}

export const nameOf = (table: Table) => `${table.keyspace}.${table.name}`;

/** Returns the tables and views of the user's keyspaces. */
export async function tables(): Promise<Table[]> {
  const found = new Map<string, Table>();
  const columns = await rows(`SELECT keyspace_name, table_name, column_name, type, kind FROM system_schema.columns
    WHERE keyspace_name NOT SIMILAR TO 'system(_auth|_distributed|_schema|_traces|_views|_virtual_schema)?'
    ORDER BY 1, 2, kind <> 'partition_key', kind <> 'clustering', position, 3`);
  for (const [keyspace, name, column, type, kind] of columns) {
    const table = found.get(`${keyspace}.${name}`) ?? { keyspace, name, columns: [] };
    table.columns.push({ name: column, type, kind });
    found.set(nameOf(table), table);
  }
  return [...found.values()];
}
