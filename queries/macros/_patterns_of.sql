-- Each `template` of each `cohort` in the table named `source`, with its `pattern`: the template
-- with `<id>` for each generated name. Such a name is a word that is used on one `occasion` only,
-- and that looks random, or stands where other such words come and go.
CREATE OR REPLACE MACRO _patterns_of(source) AS TABLE
    WITH templates AS (
        SELECT
            cohort,
            template,
            min(occasion) AS first_occasion,
            max(occasion) AS last_occasion,
            row_number() OVER () AS template_number,
            regexp_extract_all(template, '<id>|<n>|[A-Za-z0-9]+|[^A-Za-z0-9<]+|<') AS pieces
        FROM query_table(source)
        GROUP BY cohort, template
    ),

    numbered AS MATERIALIZED (
        SELECT * FROM templates
    ),

    pieces AS (
        SELECT
            cohort,
            template_number,
            first_occasion,
            last_occasion,
            generate_subscripts(pieces, 1) AS place,
            unnest(pieces) AS piece
        FROM numbered
    ),

    judged AS MATERIALIZED (
        SELECT
            *,
            regexp_matches(piece, '^[A-Za-z0-9]')
            AND min(first_occasion) OVER uses = max(last_occasion) OVER uses AS is_rare,
            is_rare AND length(piece) >= 4
            AND regexp_matches(lower(piece), '[a-z][0-9]|[0-9][a-z]|[b-df-hj-np-tv-xz]{5}')
                AS looks_random
        FROM pieces
        WINDOW uses AS (PARTITION BY cohort, piece)
    ),

    skeletons AS (
        SELECT
            template_number,
            hash(string_agg(if(is_rare OR piece = '<id>', '*', piece), '' ORDER BY place))
                AS skeleton,
            count(*) FILTER (is_rare)
            < count(*) FILTER (regexp_matches(piece, '^[A-Za-z]') AND NOT is_rare) AS is_familiar
        FROM judged
        GROUP BY template_number
    ),

    named AS (
        SELECT
            judged.*,
            judged.looks_random OR (judged.is_rare AND (
                count(DISTINCT judged.piece) FILTER (judged.looks_random) OVER slot >= 3
                OR (
                    skeletons.is_familiar
                    AND count(DISTINCT judged.first_occasion) FILTER (judged.is_rare) OVER slot >= 5
                )
            )) AS is_name
        FROM judged
        INNER JOIN skeletons ON judged.template_number = skeletons.template_number
        WINDOW slot AS (PARTITION BY judged.cohort, skeletons.skeleton, judged.place)
    ),

    patterns AS (
        SELECT
            template_number,
            string_agg(if(is_name OR piece = '<n>', '<id>', piece), '' ORDER BY place) AS pattern
        FROM named
        GROUP BY template_number
    )

    SELECT
        numbered.cohort,
        numbered.template,
        coalesce(patterns.pattern, '') AS pattern
    FROM numbered
    LEFT JOIN patterns ON numbered.template_number = patterns.template_number
