-- `1 call`, `2 calls`.
CREATE OR REPLACE MACRO _counted(number, noun) AS number || ' ' || noun || if(number = 1, '', 's')
