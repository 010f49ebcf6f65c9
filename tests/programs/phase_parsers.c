/* Real parsers inside a discarded phase, with nothing freed: phase_parsers SCENE ROUNDS. */
#include "phase_fixture.h"

#include <jansson.h>
#include <libxml/parser.h>

static bool parse_xml(bool malformed)
{
    static const char text[] = "<?xml version='1.0'?><!DOCTYPE a [<!ENTITY e 'entity'>]>"
                               "<a xmlns:n='urn:n'><n:b id='1'>text &e; &#233;</n:b><![CDATA[raw]]><!--c--></a>";
    xmlDocPtr document = xmlReadMemory(text, (int)sizeof text - (malformed ? 30 : 1), "a.xml", NULL,
                                       XML_PARSE_NOERROR | XML_PARSE_NONET);
    xmlResetLastError(); /* libxml2 keeps its last error between calls */
    return document && xmlStrEqual(xmlNodeGetContent(xmlDocGetRootElement(document)), BAD_CAST "text entity éraw");
}

static bool parse_json(bool malformed)
{
    static const char text[] = "{\"name\": \"caf\\u00e9\", \"list\": [1, 2.5, null, {\"deep\": [[], {}]}], \"n\": 42}";
    json_t *document = json_loadb(text, sizeof text - (malformed ? 15 : 1), 0, NULL);
    return document && strstr(json_dumps(document, JSON_SORT_KEYS), "\"n\": 42, \"name\": \"café\"");
}

static void repeat(bool (*parse)(bool malformed))
{
    long rounds = atol(scene_arguments[0]), warm = 0;
    for (long round = 0; round < rounds; round++) {
        if (round == rounds / 10)
            warm = rss_kib();
        PHASE_SCOPE_DISCARD(phase, "parse");
        CHECK(parse(round % 2) == !(round % 2));
    }
    printf("%ld\n", rss_kib() - warm);
}

static void xml(void)
{
    xmlInitParser(); /* its tables must be made outside the phase */
    repeat(parse_xml);
}

static void json(void)
{
    repeat(parse_json);
}

SCENES(SCENE(xml), SCENE(json))
