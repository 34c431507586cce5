-- The cohort of a run or a build, such as `job=a, branch=main`. It is '' if it has none of the
-- labels, so that joins need not care for NULL.
-- uses: _label
CREATE OR REPLACE MACRO _cohort(run, usual_type) AS coalesce(array_to_string(
    list_transform(
        getvariable('cohort_labels'),
        LAMBDA name: name || '=' || coalesce(
            _label(run, name), if(name = 'build_type', usual_type, NULL)
        )
    ),
    ', '
), '')
