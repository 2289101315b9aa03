{{- /* Read from the inside out. rows.go says what the JSON holds. */ -}}
SELECT '{{index .Marker 0}}' || '{{index .Marker 1}}' || encode(convert_to(json_build_object(
  'count', count(*),
  'distinct', {{if and .Updates .From}}count(DISTINCT id){{else}}count(*){{end}},
  'digest', md5(string_agg(md5(old_row || new_row), '' ORDER BY place)),
  'rows', json_agg(json_build_object('place', place, 'before', old_row::json, 'after', new_row::json))
    FILTER (WHERE {{.Shown}})
)::text, 'UTF8'), 'hex') || 'x' AS answer
FROM (
  SELECT *, row_number() OVER w AS place, sum(octet_length(old_row || new_row)) OVER w AS size
  FROM (
    SELECT {{if and .Updates .From}}DISTINCT id, {{end}}to_json(whole)::text AS old_row,
      (SELECT value::text::jsonb FROM json_each(to_json(whole)) LIMIT 1) AS first_column,
      {{- /* A value goes through its column's input function, which rounds a numeric but not an integer. */}}
      {{if .Updates}}to_json(jsonb_populate_record(whole, '{}'::jsonb
      {{- range $i, $_ := .Values}}{{$value := printf "writehold_new_%d" $i}}
        {{- $type := printf "pg_typeof(COALESCE((whole).%s, NULL))::text" ($.Name .Column)}}
        || jsonb_build_object({{$.Text .Column}}, CASE
          WHEN {{$type}} IN ('json', 'jsonb') THEN {{$value}}::text::jsonb
          WHEN {{$type}} NOT IN ('smallint', 'integer', 'bigint') THEN to_jsonb({{$value}}::text)
          WHEN pg_typeof({{$value}})::text IN ('real', 'double precision')
            THEN to_jsonb({{$value}}::text::float8::int8)
          ELSE to_jsonb({{$value}}::text::numeric::int8) END)
      {{- end}}))::text{{else}}'null'::text{{end}} AS new_row
    FROM (
      {{.With}}
      {{- /* COALESCE keeps the row in one piece, even if a column has the table's name. */}}
      SELECT COALESCE({{.Alias}}.*) AS whole
        {{- if and .Updates .From}}, {{.Alias}}.tableoid::text || {{.Alias}}.ctid::text AS id{{end}}
        {{- range $i, $_ := .Values}}, ({{.Expression}}) AS writehold_new_{{$i}}{{end}}
      FROM {{if and .Updates .From}}{{.From}}, {{end}}{{.Target}}
      {{- if and .From (not .Updates)}}
      WHERE EXISTS (SELECT FROM {{.From}}{{with .Where}} WHERE {{.}}{{end}})
      {{- else if .Where}}
      WHERE {{.Where}}
      {{- end}}
      {{- /* Without this, the planner would try every branch of the CASE on a constant. */}}
      OFFSET 0
    ) AS matched
  ) AS changed
  WINDOW w AS (ORDER BY first_column, old_row, new_row ROWS UNBOUNDED PRECEDING)
) AS placed
