-- Orders the severities of complaints, the gravest last.
CREATE OR REPLACE MACRO _gravity(severity) AS list_position(['warning', 'error', 'fatal'], severity)
