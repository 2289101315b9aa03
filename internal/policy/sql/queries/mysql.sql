{{- /* Read from the inside out. rows.go says what the JSON holds. */ -}}
SELECT CONCAT('{{index .Marker 0}}', '{{index .Marker 1}}', HEX(CONVERT(JSON_OBJECT(
  'count', COALESCE(MAX(total), 0),
  'distinct', COALESCE(MAX(total), 0),
  'digest', CAST(MAX(digest) AS CHAR),
  {{- if .Partial}}
  'columns', JSON_EXTRACT((
    SELECT JSON_ARRAYAGG(JSON_OBJECT('place', ordinal_position, 'name', column_name, 'scale', numeric_scale,
      'type', CASE
      WHEN data_type IN ('tinyint', 'smallint', 'mediumint', 'int', 'bigint', 'decimal') THEN 'decimal'
      WHEN data_type IN ('char', 'varchar', 'tinytext', 'text', 'mediumtext', 'longtext') THEN 'text' END))
    FROM information_schema.columns
    WHERE table_schema = {{with index .Table 0}}{{$.Text .}}{{else}}DATABASE(){{end}}
      AND table_name = {{.Text (index .Table 1)}} AND COALESCE(generation_expression, '') = ''), '$'),
  {{- end}}
  'rows', JSON_ARRAYAGG(CASE WHEN {{.Shown}} THEN
    JSON_OBJECT('place', place, 'before', JSON_EXTRACT(old_row, '$'), 'after', JSON_EXTRACT(new_row, '$')) END)
) USING utf8mb4)), 'x') AS answer
FROM (
  SELECT old_row, new_row, ROW_NUMBER() OVER w AS place, COUNT(*) OVER () AS total,
    SUM(LENGTH(old_row) + LENGTH(new_row)) OVER (w ROWS UNBOUNDED PRECEDING) AS size,
    {{- /* GROUP_CONCAT is cut short at 1024 bytes, so the hashes are added up. */}}
    SUM(CAST(CONV(LEFT(SHA2(CONCAT(old_row, new_row), 256), 15), 16, 10) AS UNSIGNED)) OVER () AS digest
  FROM (
    SELECT {{if .Columns}}writehold_old_0{{else}}0{{end}} AS first_column,
      JSON_ARRAY({{range $i, $_ := .Columns}}{{if $i}}, {{end}}writehold_old_{{$i}}{{end}}) AS old_row,
      JSON_ARRAY({{if .Updates}}{{range $i, $_ := .Columns}}{{$v := $.NewValue .Name}}{{if $i}}, {{end}}
        {{- if not $v}}writehold_old_{{$i}}
        {{- else if eq .Type "decimal"}}CAST({{$v}} AS DECIMAL(65, {{.Scale}}))
        {{- else if eq .Type "text"}}CAST({{$v}} AS CHAR)
        {{- else}}{{$v}}{{end}}{{end}}{{end}}) AS new_row
    FROM (
      {{.With}}
      SELECT 0 AS writehold_id
        {{- range $i, $_ := .Columns}}, {{$.Alias}}.{{$.Name .Name}} AS writehold_old_{{$i}}{{end}}
        {{- range $i, $_ := .Values}}, ({{.Expression}}) AS writehold_new_{{$i}}{{end}}
      FROM {{.Target}}
      {{with .Where}}WHERE {{.}}{{end}} {{.Tail}}
    ) AS matched
  ) AS changed
  WINDOW w AS (ORDER BY first_column, SHA2(CONCAT(old_row, new_row), 256))
) AS placed
WHERE place <= {{.MaxRows}}
