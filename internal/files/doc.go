// Package files holds the packages behind `manto import`, `manto export`, POST /import and POST /query, and their end-to-end tests.
//
//	render   values as text, JSON and CSV
//	fit      text as values: numbers, dates and JSON as people spell them
//	parquet  Parquet files, through DuckDB
//	record   files as records: formats, compression, encodings, headers
//	dataset  records as typed rows: matching names, inferring types, settling doubts
//	load     rows into a table: batches, repeated keys, rejects, resuming
//	export   a table or query into a file
//	upload   a node's side of POST /import, and in upload/child the process that reads the file
package files
