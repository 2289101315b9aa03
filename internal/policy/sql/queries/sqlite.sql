{{- /* Read from the inside out. rows.go says what the JSON holds. */ -}}

{{- /* json_array refuses a blob, and rounds a real. */ -}}
{{- define "sqlite value" -}}
CASE typeof({{.}}) WHEN 'null' THEN 'null' WHEN 'text' THEN json_quote({{.}} || '')
        WHEN 'blob' THEN json_quote(quote({{.}})) ELSE quote({{.}}) END
{{- end -}}

SELECT '{{index .Marker 0}}' || '{{index .Marker 1}}' || hex(json_object(
  'count', count(*),
  'distinct', {{if .From}}count(DISTINCT writehold_id){{else}}count(*){{end}},
  {{- /* SQLite has no hash function. */}}
  'digest', total(length(old_row || new_row)) || '',
  {{- if .Partial}}
  'columns', json((
    {{- /* These are the rules for a column's affinity. */}}
    SELECT json_group_array(json_object('place', cid, 'name', name, 'type', CASE
      WHEN upper(type) GLOB '*INT*' THEN 'numeric'
      WHEN upper(type) GLOB '*CHAR*' OR upper(type) GLOB '*CLOB*' OR upper(type) GLOB '*TEXT*' THEN 'text'
      WHEN upper(type) GLOB '*BLOB*' OR upper(type) IN ('', 'ANY') THEN ''
      WHEN upper(type) GLOB '*REAL*' OR upper(type) GLOB '*FLOA*' OR upper(type) GLOB '*DOUB*' THEN 'real'
      ELSE 'numeric' END))
    FROM pragma_table_info({{.Text (index .Table 1)}}{{with index .Table 0}}, {{$.Text .}}{{end}}))),
  {{- end}}
  'rows', json_group_array(json_object('place', place, 'before', json(old_row), 'after', json(new_row)))
    FILTER (WHERE {{.Shown}})
)) || 'x' AS answer
FROM (
  SELECT *, row_number() OVER w AS place, sum(length(old_row || new_row)) OVER w AS size
  FROM (
    SELECT {{if .From}}DISTINCT {{end}}writehold_id, {{if .Columns}}writehold_old_0{{else}}0{{end}} AS first_column,
      '['{{range $i, $_ := .Columns}}{{if $i}} || ','{{end}}
      || {{template "sqlite value" printf "writehold_old_%d" $i}}{{end}} || ']' AS old_row,
      {{if .Updates}}'['{{range $i, $_ := .Columns}}{{if $i}} || ','{{end}}
      || {{template "sqlite value" printf "stored_%d" $i}}{{end}} || ']'{{else}}'null'{{end}} AS new_row
    FROM (
      SELECT *{{range $i, $_ := .Columns}}{{$v := $.NewValue .Name}},
        {{if not $v}}writehold_old_{{$i}}
        {{- else if eq .Type "text"}}CASE typeof({{$v}}) WHEN 'blob' THEN {{$v}} ELSE CAST({{$v}} AS TEXT) END
        {{- else if .Type}}CASE
          {{- if eq .Type "numeric"}} WHEN CAST(CAST({{$v}} AS NUMERIC) AS INTEGER) = {{$v}}
          THEN CAST(CAST({{$v}} AS NUMERIC) AS INTEGER){{end}}
          WHEN CAST({{$v}} AS NUMERIC) = {{$v}} THEN CAST({{$v}} AS REAL) ELSE {{$v}} END
        {{- else}}{{$v}}{{end}} AS stored_{{$i}}{{end}}
      FROM (
        {{.With}}
        SELECT {{if .From}}{{.Alias}}._rowid_{{else}}0{{end}} AS writehold_id
          {{- range $i, $_ := .Columns}}, {{$.Alias}}.{{$.Name .Name}} AS writehold_old_{{$i}}{{end}}
          {{- range $i, $_ := .Values}}, ({{.Expression}}) AS writehold_new_{{$i}}{{end}}
        FROM {{with .From}}{{.}}, {{end}}{{.Target}}
        {{with .Where}}WHERE {{.}}{{end}} {{.Tail}}
      )
    )
  )
  WINDOW w AS (ORDER BY first_column, old_row, new_row ROWS UNBOUNDED PRECEDING)
)
