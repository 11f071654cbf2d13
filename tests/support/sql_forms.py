"""An example of every form of SQL that the local engine runs, on the columns of sql_rows.py.

«a¦b» stands for one example with each.
"""

import re
from itertools import product


def _each(lines):
    examples = []
    for line in filter(None, map(str.strip, lines.splitlines())):
        parts = re.split(r"«(.*?)»", line)
        choices = [part.split("¦") if place % 2 else [part] for place, part in enumerate(parts)]
        examples += map("".join, product(*choices))
    return examples


EXPRESSIONS = _each(
    r"""
    «y¦i¦j¦x¦f¦m¦w¦sn» «=¦<¦>=¦<=>» «i¦x¦m¦0.3¦5»
    «x¦f¦sf» «<>¦<=¦>» «f¦-0.0D¦0.7F¦1e-7¦2.50BD»
    «i¦x¦f¦m¦sn» «>¦==» '5'
    «s¦sn» «=¦!=¦<¦>=» «t¦'Z'¦'\uE000'»
    «d¦ts¦tn¦sd¦st» «=¦<=» «d¦ts¦tn¦DATE '2026-01-02'»
    «d¦ts¦tn» > «'2026-1-2'¦'2026-01'¦'2026-01-02 12:00:00'»
    «d¦ts» > '2026-01-02T00:00:00+02:00'
    ts < TIMESTAMP '2026-01-02 00:00:00+02:00'
    b «=¦<¦<=>» «true¦sb¦'true'¦NULL»
    «i¦x¦s¦b¦r¦a¦mp¦r.k» IS «NULL¦NOT NULL»
    b IS «TRUE¦NOT TRUE¦FALSE¦NOT FALSE»
    «i¦x» IS «DISTINCT¦NOT DISTINCT» FROM j
    r «=¦<>» get(ar, «0¦1»)
    «i¦x¦f¦m¦sn» «IN¦NOT IN» («0.3, 7¦5, 0, NULL¦'5', '7'¦j, 1¦if(b, j, n), 7, 2, 1¦0, 1, 2, 3, 4, 5, 6, 7»)
    «s IN ('', 'hello', 'O''Brien')¦d IN ('2026-01-02', '2026-1-4')¦b IN (true, NULL)»
    «i¦x¦f¦m¦sn» «BETWEEN¦NOT BETWEEN» -.5 AND «0.3¦j»
    ts BETWEEN '2026-01-02' AND '2026-01-31'
    «NOT b¦! b¦NOT i > 5 AND b¦i > 5 AND j < 4 OR b¦b OR NULL¦NOT (b AND x > 0)»
    «i <> 0 AND 7 / i > 1¦i = 0 OR 7 % i = 0¦un RLIKE '^[0-9]$' AND un > 4»
    «y¦i¦j¦x¦f¦m¦w» «+¦-¦*¦/¦%» «j¦x¦m¦3¦0.1»
    «sn¦sf¦NULL» «+¦/» «2¦0.5»
    «y + y¦i * i¦f * f¦f / f¦w * w¦w / 3¦m / m¦3 / 10¦i / 2.0¦1 + 2 * 3 % 4 - i¦1 || 2 + i»
    «i > 1 = b¦i = 1 IS NULL¦NOT b = b¦b = b IN (true)¦i > 1 IS NOT TRUE»
    «y¦i¦j» DIV «j¦-2»
    «-¦+»«y¦i¦j¦x¦f¦m¦sf»
    «-2147483648¦2147483648¦9223372036854775808¦10L¦1Y¦0.05¦1.¦1e3¦00.10¦NULL¦true»
    «'it''s'¦"a""b"¦'a' "b"¦'\d\%\_\Z\0\u00e9\101\U0001F600\b\f\n\'\\'¦r'\d'¦'{x}'¦'\ud83d\ude00'»
    CASE WHEN b THEN «i¦x¦sn» WHEN i > 0 THEN «0.5¦j» END
    CASE «i WHEN 7 THEN 'a' WHEN '0'¦x WHEN 0.3 THEN 'a' WHEN 0¦s WHEN NULL» THEN 'b' ELSE s END
    «CASE WHEN i <> 0 THEN 7 / i END¦if(b, d, ts)¦if(b, a, array())¦if(b, r, NULL)¦nvl2(s, i, 0.5)»
    «coalesce¦nvl¦nullif»(«i, 0.5¦sn, 0¦x, f¦s, ''¦d, ts¦m, j¦NULL, b¦x, 0»)
    «coalesce(a, array('z'))¦coalesce(r, get(ar, 0))¦isnull(x)¦isnotnull(s)¦coalesce(i, 1 / i)»
    «greatest¦least»(«i, j¦x, f, 0.3¦s, t¦d, ts¦m, 1, NULL»)
    CAST(«y¦i¦j¦x¦f¦m¦w¦b¦sn¦sf» AS «tinyint¦int¦bigint¦float¦double¦decimal(5,2)¦string¦boolean»)
    TRY_CAST(«j¦x¦m¦sn¦sf¦s» AS «int¦double¦decimal(4,1)¦float»)
    «CAST¦TRY_CAST»(«sd¦st¦d¦ts¦tn» AS «date¦timestamp¦timestamp_ntz¦string»)
    «CAST¦TRY_CAST»(«sb¦un» AS boolean)
    «CAST¦TRY_CAST»(«un AS int¦un AS double¦un AS decimal(4,2)¦ut AS date¦ut AS timestamp»)
    «TRY_CAST(ut AS timestamp_ntz)¦to_date(ut, 'yyyy-MM-dd')¦try_to_timestamp(ut)»
    CAST(«ep¦i¦x¦m» AS timestamp)
    «CAST(ts AS long)¦CAST(ai AS array<string>)¦CAST(NULL AS int)¦x::int¦CAST(s AS varchar(2))»
    «boolean(sb)¦string(x)¦int(x)¦bigint(sn)¦float(x)¦double(m)¦date(st)¦timestamp(st)»
    «CAST(x * 10 AS int) = 2¦CAST(m AS int) = 2¦CAST(ts AS date) = '2026-01-01'¦int(sn) = 7»
    «round(m, 1) = 2.4¦m / 3 = 0.783333¦try_cast(j AS int) > 0¦NOT boolean(i)¦string(i) = '07'»
    «abs¦round¦floor¦ceil¦sqrt¦sign¦isnan»(«y¦j¦x¦m¦w¦sf»)
    «abs¦floor¦isnan»(f)
    round(«x¦m¦w¦i¦x / 3», «1¦2¦15»)
    «pmod¦mod¦try_divide»(«i, j¦j, 3¦i, -3¦y, n»)
    «mod(x, 2)¦try_divide(x, f)¦try_divide(m, m)¦nanvl(x, 1)¦nanvl(x, NULL)»
    «lower¦upper¦trim¦ltrim¦rtrim¦btrim¦reverse¦length¦hash¦xxhash64»(«s¦i»)
    «md5¦sha1¦crc32»(s)
    «hash¦xxhash64»(«j¦s, i, j¦j + 1¦year(d)¦length(s)¦size(a)»)
    «contains¦startswith¦endswith¦instr¦locate¦btrim¦replace¦concat¦concat_ws»(s, «t¦'l'¦''¦'%'»)
    «substring¦left¦right¦lpad»(s, «n¦0¦2¦-2»)
    substring(s, «n¦0¦2¦-2¦-40», «n¦3¦38»)
    «split_part¦substring_index»(s, «t¦'l'¦''», «n¦2¦-1»)
    «replace(s, t, 'z')¦replace(s, 'l', t)¦lpad(s, n, t)¦lpad(i, 5, '0')¦s || t || i¦concat(x, d, b)»
    «concat_ws('-', s, NULL, i)¦concat_ws(',', a)¦concat_ws(t, a, s)¦concat(a, a)¦concat(ai, array(1))»
    s «LIKE¦NOT LIKE¦ILIKE» «'a_b'¦'a\_b'¦'%\%%'¦'%l%'¦'x%'¦'_b'¦'a\\\\b'¦''¦'%'¦'HELLO'¦'k'¦'i%'¦'a.%'»
    s «LIKE 'a!_b' ESCAPE '!'¦LIKE ANY ('a%', '%o')¦LIKE ALL ('h%', '%o')¦NOT LIKE ANY ('a%', '%b')»
    s «LIKE¦NOT LIKE¦ILIKE» «t¦concat(t, '%')¦'%' || t || '_'¦NULL¦'x_' || 'y'»
    «(i, s) IN ((7, 'hello'), (0, ''))¦(n, b) NOT IN ((1, true), (2, false))¦s RLIKE 'a]|l'»
    «rpad(s, n, t)¦rpad(s, 7)¦repeat(s, n)¦levenshtein(s, t)¦sha2(s, 256)¦sha2(s, 512)¦regexp(s, 'l')»
    «unix_date¦dayname»(d)
    «ifnull(i, 0)¦ceiling(x)¦lcase(s)¦ucase(s)¦len(s)¦char_length(s)¦substr(s, 2)¦regexp_like(s, 'l')»
    «dateadd(d, 1)¦date_diff(d, ts)¦now() > ts¦to_unix_timestamp(ts)¦array_size(a)¦cardinality(a)¦positive(sf)»
    s RLIKE «'^hello$'¦'\\.'¦'^\\w+$'¦'\\d'¦'\\s'¦'^\\S+$'¦'[^\\W_]'¦'(?i)straße'¦'(?i)k'¦'(?i)[h-k]E'»
    s RLIKE «'a.b'¦'(?s)^.{2}$'¦'^(a|x)'¦''¦'l{2,}?'¦'[a\\-z.]'¦'^a_b$'¦'a%'¦'(?:o$|^x)'¦'\\u00df\\x65'»
    «s NOT RLIKE 'l'¦s REGEXP '[,-]'¦rlike(i, '7')¦s RLIKE '\\Aa.*\\z'¦s RLIKE '(?i)[^a-z]'»
    regexp_extract(s, «'([a-z]+)-'¦'(x)?(l+)', 1¦'(?s).*', 0¦'(\\w)$'¦'(h|he)(l*?)', 2¦'a*', 0»)
    regexp_replace(s, «'l+', ''¦'(\\w)', '$1a'¦'^.', '\\$'¦'\\s+$', '_'¦'(a)|b', '[$1$0]'¦'a', '\\\\1'»)
    split(s, «','¦'\\.'¦'[ l]'¦'l+'¦'^a'»)
    «year¦quarter¦month¦day¦dayofmonth¦dayofweek¦weekday¦dayofyear¦weekofyear¦last_day»(«d¦ts¦sd»)
    «hour¦minute¦second¦to_date¦to_timestamp¦try_to_timestamp¦unix_timestamp»(«d¦ts¦tn¦st»)
    «unix_seconds¦unix_millis¦unix_micros»(ts)
    «to_timestamp¦timestamp_seconds¦timestamp_millis¦timestamp_micros¦from_unixtime»(«ep¦i»)
    «to_timestamp(ep / 1000)¦timestamp_seconds(ep / 1000)¦from_unixtime(ep / 1000, 'yyyy-MM-dd')»
    extract(«dow¦year¦week¦doy¦hour¦day» FROM «d¦ts»)
    «date_add¦date_sub¦add_months»(«d¦ts¦sd», «n¦-1»)
    «datediff(d, '2026-01-01')¦datediff(ts, tn)¦datediff(st, sd)¦d + 1¦d - n¦make_date(2026, n, 28)»
    «d¦ts¦tn» «+¦-» INTERVAL «1 MONTH¦'2' DAY¦'3 days'¦1 WEEK¦-5 HOURS¦90 MINUTES¦1 SECOND¦1 YEAR»
    date_trunc(«'YEAR'¦'quarter'¦'MM'¦'week'¦'day'¦'hour'¦'minute'¦'second'», «d¦ts»)
    «trunc(d, 'year')¦trunc(ts, 'week')¦trunc(d, 'mon')¦date_part('MONTH', d)»
    date_format(«d¦ts¦tn¦st», «'yyyy-MM'¦'E EEE EEEE MMM MMMM'¦"yyyy/MM/dd'T'HH:mm:ss"»)
    «to_date¦to_timestamp¦unix_timestamp»(«sd, 'yyyy-MM-dd'¦st, 'yyyy-MM-dd HH:mm:ss'¦ts, 'yyyy'»)
    «to_date('02/01/2026', 'dd/MM/yyyy')¦to_date(20260102, 'yyyyMMdd')¦to_date(sd, 'yyyy-dd-MM')»
    from_utc_timestamp(«ts¦st», «'Europe/Berlin'¦'America/St_Johns'¦'UTC'»)
    «current_date() - 7 > d¦current_date > d¦current_timestamp() > ts¦unix_timestamp() > ep»
    «array(i, 0.5, NULL)¦array(s, t)¦size(array())¦map('a', i, 'b', j)¦named_struct('k', i, 'v', a)»
    «size(a)¦size(mp)¦size(ar)¦map_keys(mp)¦map_values(mp)¦array_join(a, '-')¦struct(i, s AS v)»
    array_contains(«a, 'a'¦a, t¦ai, 1¦ai, 1.0¦ax, 0.3¦ax, x¦array('a', 'hello'), s»)
    «get¦element_at¦try_element_at»(«a¦ai¦ar», «1¦n»)
    «a[0]¦ai[n]¦mp['a']¦mp[t]¦mp.a¦element_at(mp, 'b')¦r.k¦R.V¦r['k']¦ar.k¦get(ar, 0).v¦ar[0].k»
    «if(b, r, NULL).k¦if(b, named_struct('o', r), NULL).o.v¦from_json(js, 'b struct<c string>').b.c¦floor(f) < 9»
    «array_distinct¦sort_array¦array_min¦array_max»(«a¦ai»)
    «exists¦forall¦filter¦transform»(«a, e -> e = 'a'¦ai, e -> e > i¦ar, e -> e.k = r.k¦ax, x -> x > 0.3»)
    «transform(a, (e, p) -> e || p)¦filter(a, (e, p) -> p > 0)¦exists(a, e -> exists(a, g -> g > e))»
    aggregate(«ai, 0L, (sum, e) -> sum + e¦a, '', (sum, e) -> concat_ws('+', sum, e)»)
    get_json_object(js, «'$.a'¦'$.t'¦'$.b.c'¦'$.l[0]'¦'$.l'¦'$[0].a'¦"$['a']"¦'$[1]'¦'$.b'»)
    from_json(js, «'a int'¦'a bigint'¦'a string'¦'a boolean'¦'a double, t string'¦'struct<A: int>'»)
    from_json(js, «'b struct<c string>'¦'l array<int>, a int'¦'l array<string>'¦'map<string,string>'»)
    from_json(js, «'array<string>'¦'array<struct<a int>>'¦'b map<string,string>'»)
    get_json_object(uj, «'$.a'¦'$.b.c'¦'$.l[0]'»)
    «from_json(uj, 'a int')¦from_json(uj, 'a string')¦from_json(uj, 'a boolean')¦from_json('[true, null]', 'array<boolean>')¦from_json(uj, 'l array<int>, a string')»
    to_json(«r¦a¦ax¦mp¦ar¦named_struct('x', x, 'n', NULL, 'b', b, 'j', j, 's', s)»)
    """
)

QUERIES = _each(
    r"""
    SELECT * FROM input
    SELECT id, r.*, input.s, INPUT.r.k AS `my key`, CAST(i AS string), (j) FROM input
    SELECT o.* EXCEPT (mp, ar), n + 1 AS next, next * 2 AS twice FROM input AS o WHERE o.n > 1
    WITH p AS (SELECT id, n FROM input), input(u, v) AS (SELECT * FROM p) SELECT u, v FROM input
    SELECT DISTINCT «x¦f¦s¦b, n¦r¦a¦m¦ts» FROM input
    SELECT id, n FROM input «UNION¦UNION ALL» SELECT «j, x¦id, NULL¦id, m» FROM input
    SELECT id, e FROM input LATERAL VIEW «explode¦OUTER explode¦explode_outer»(«a¦ar¦ax») v AS e
    SELECT id, v.* FROM input LATERAL VIEW «posexplode(a)¦OUTER posexplode(ai)¦explode(mp)¦inline(ar)» v
    SELECT id, e, g FROM input LATERAL VIEW explode(a) AS e LATERAL VIEW explode(ai) AS g WHERE g > 0
    SELECT id, «explode(a)¦explode(ar) AS e¦posexplode_outer(mp) AS (p, k, v)¦inline(ar)», s FROM input
    SELECT *, explode(split(s, 'l')) AS part FROM input WHERE b
    SELECT id, stack(«2, 'first', s, 'second', t¦2, 'a', x, 'b'¦3, s, NULL, t») FROM input
    SELECT id, v.* FROM input LATERAL VIEW json_tuple(«js, 'a', 'b', 't'¦uj, 'a'») v
    SELECT «mean(n)¦every(b)¦some(b)» AS v FROM input
    SELECT id, k, v FROM input LATERAL VIEW stack(2, 's', s, 't', t) AS k, v WHERE v <> ''
    SELECT n, «count¦min¦max»(«x¦f¦s¦b¦m¦ts¦j») AS v FROM input GROUP BY n
    SELECT «min(x)¦max(x)¦max(s)¦count(DISTINCT x)» AS v FROM input
    SELECT id, «min¦max¦sum¦avg»(«x¦f¦j») AS v FROM input GROUP BY id
    SELECT b, «sum(i)¦sum(m)¦sum(b::int)¦avg(n)¦count(*)¦count_if(x > 0)¦count(DISTINCT s)» AS v FROM input GROUP BY 1
    SELECT n, «bool_and(b)¦bool_or(b)¦max_by(s, id)¦min_by(x, id)¦max_by(id, nullif(id * n, 0))» AS v FROM input GROUP BY ALL
    SELECT n, «sort_array(collect_list(s))¦sort_array(collect_set(t))¦size(collect_set(d))» AS v FROM input GROUP BY n
    SELECT lower(t) AS k, if(count(b) = count(*), max(b), NULL) AS v FROM input GROUP BY «k¦lower(t)»
    SELECT n + 1 AS k, count(*) AS c FROM input GROUP BY n + 1 HAVING «c > 3¦min(i) = max(i)»
    SELECT «count(*)¦sum(i)¦max(x)¦avg(x)» AS v FROM input WHERE id < 0
    SELECT «'all' AS k¦1 AS k¦x AS k», count(*) AS c FROM input GROUP BY k
    SELECT id, «row_number()¦lag(s)¦lead(x, 2)» OVER (PARTITION BY b ORDER BY «n¦x DESC¦s DESC NULLS FIRST», id) AS v FROM input
    SELECT id, «rank()¦dense_rank()¦count(*)¦sum(n)¦max(x)» OVER («ORDER BY n¦PARTITION BY f ORDER BY x DESC») AS v FROM input
    SELECT id, «count(s)¦min(x)¦avg(n)¦bool_or(b)¦count_if(b)» OVER (PARTITION BY n) AS v FROM input
    SELECT id FROM (SELECT *, row_number() OVER (PARTITION BY n ORDER BY ts DESC, id) AS p FROM input) WHERE p = 1
    SELECT p.id, q.id AS other FROM input p «JOIN¦LEFT JOIN¦RIGHT OUTER JOIN¦FULL JOIN» input q ON «p.id = q.n AND exists(p.a, e -> e = 'a')¦string(p.x) = q.sf¦p.x = q.f¦p.n = q.j AND q.b¦p.s <=> q.t»
    SELECT *, p.n AS own FROM (SELECT id, n FROM input) p «INNER¦LEFT¦RIGHT¦FULL» JOIN (SELECT j AS n, s FROM input) q USING (n)
    SELECT * FROM (SELECT id, n FROM input) p «SEMI¦LEFT ANTI» JOIN (SELECT j AS n FROM input) q «USING (n)¦ON p.n = q.n»
    SELECT id, most FROM input«,¦ CROSS JOIN» (SELECT max(n) AS most FROM input)
    SELECT id, (SELECT max(n) FROM input «¦HAVING min(n) = max(n)») AS v FROM input
    SELECT id FROM input WHERE b AND «n¦x» «IN¦NOT IN» (SELECT j FROM input «¦WHERE j > 0¦WHERE false»)
    SELECT id FROM input WHERE «exists(a, e -> e = 'a')¦forall(array(r.k), e -> e > i)»
    SELECT id FROM (SELECT id, string(x) AS v, transform(a, e -> e) AS w FROM input) WHERE v > '0' AND size(w) > 0
    SELECT x, f > 0 AS k, count(*) AS c FROM input GROUP BY x, f HAVING x > 0
    SELECT id FROM input WHERE n NOT IN (SELECT j FROM input WHERE j > 1) AND (i > 0 AND 7 / i > 1)
    SELECT id, s FROM input ORDER BY «x DESC¦s¦n NULLS LAST», id «LIMIT 5¦»
    """
)

# For each rewrite, a query on which Sail by itself fails, or differs from Spark.
MENDED = {
    name: query if query.startswith("SELECT") else f"SELECT id, {query} AS v FROM input"
    for name, query in {
        "values.text": "'O''Brien'",
        "values.unified": "x = 0.3",
        "values.cast of a float to text": "string(x)",
        "values.cast of a decimal to a double": "double(w * 3)",
        "values.cast of a double to a decimal": "try_cast(x AS decimal(5,2))",
        "values.cast of a decimal to a boolean": "boolean(m)",
        "values.opaque cast": "int(m) = 2",
        "values.opaque floor": "floor(f) < 9",
        "values.since_1970": "unix_seconds(ts)",
        "values._readable": "try_cast(un AS boolean)",
        "values._without_exponent": "try_cast(sf AS decimal(4,1))",
        "values.comparable": "x > 0D",
        "operators.arithmetic": "try_cast(y * 100Y AS string) IS NULL",
        "operators._of_decimals": "m / 7",
        "operators.compared structs": "named_struct('x', x) = named_struct('x', -x)",
        "operators.is_in": "SELECT id FROM input WHERE n IN (CASE WHEN b THEN 1 END, 7, 8, 9)",
        "operators.field_of": "if(b, r, NULL).k",
        "operators.joined": "i <> 0 AND 7 / i > 1",
        "operators.case": "CASE WHEN i <> 0 THEN 7 % i = 0 END",
        "functions.round": "round(x, 2)",
        "functions.sign": "sign(x)",
        "functions.isnan": "isnan(x)",
        "functions.substring": "substring(s, n, 3)",
        "functions.left": "left(s, n)",
        "functions.weekday": "weekday(d)",
        "functions.datediff": "datediff(d, '2026-01-01')",
        "functions.get": "get(ai, n)",
        "functions.array_contains": "array_contains(ax, x)",
        "patterns.like": "s ILIKE 'i%'",
        "patterns.rlike": r"s RLIKE '^\\w+$'",
        "patterns.regexp_replace": "regexp_replace(s, '(l)', '$1a')",
        "times.to_timestamp": "to_timestamp(ep)",
        "times.date_part": "extract(dow FROM d)",
        "json_text.get_json_object": "get_json_object(js, '$.t')",
        "json_text.from_json": "from_json(js, 'a int')",
        "json_text.to_json": "to_json(named_struct('x', x))",
        "aggregates.extreme": "SELECT n, max(x) AS v FROM input GROUP BY n",
        "queries._key": "SELECT DISTINCT x FROM input",
        "queries._with_view": "SELECT e FROM input LATERAL VIEW explode(a) AS e WHERE e > 'a'",
        "queries._pinned": "SELECT id FROM input WHERE exists(a, e -> e = 'a')",
    }.items()
}
