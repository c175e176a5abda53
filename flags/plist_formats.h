/*
 * These are the readers of the XML and binary formats. plist.c and the editor call them, and they
 * are safe on the sampler's thread. Their messages continue a sentence that begins with the file's
 * name; -ENOMEM has none.
 */
#ifndef RP_FLAGS_PLIST_FORMATS_H
#define RP_FLAGS_PLIST_FORMATS_H

#include "flags/flags.h"
#include "flags/plist_tree.h"

enum rp_xml_encoding { RP_XML_BYTES, RP_XML_UTF16_LITTLE, RP_XML_UTF16_BIG };
enum rp_xml_encoding rp_xml_find_encoding(const uint8_t *bytes, size_t size);

/* A copy in UTF-8 that ends in a zero, and may hold others; or NULL. */
char *rp_plist_copy_text(struct rp_plist *plist, const uint8_t *bytes, size_t size,
                         enum rp_xml_encoding encoding, size_t *length);

/*
 * Writes at most `length` bytes, and returns their end. A '<' or a zero follows the text. An
 * ampersand that starts no reference stands for itself.
 */
char *rp_xml_unescape(char *out, const char *text, size_t length);

#define RP_XML_OPENING                                                                             \
    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<plist version=\"1.0\">\n<dict>\n"
#define RP_XML_CLOSING "</dict>\n</plist>\n"
#define RP_XML_VALUE_SIZE (2 * RP_FLAG_TEXT_SIZE)

/* As an element, such as <real>0.5</real>. Not for the sampler's thread. */
void rp_xml_format_value(enum rp_flag flag, double value, char element[RP_XML_VALUE_SIZE]);

bool rp_plist_is_binary(const void *bytes, size_t size);

/* The outermost container, or a key or a value directly in it. */
struct rp_xml_element {
    enum { RP_XML_ROOT, RP_XML_KEY, RP_XML_VALUE } role;
    enum rp_flag flag;          /* that the key names, or the value is for; else RP_FLAG_COUNT */
    size_t start, closing, end; /* offsets in the file; `closing` equals `start` in <dict/> */
};

/* Hears of each such element as it ends. */
struct rp_xml_visitor {
    void (*visit)(void *context, const struct rp_xml_element *element);
    void *context;
};

/* Both refuse a plist that is cut or nested too deeply. The visitor may be NULL. */
int rp_plist_read_xml(struct rp_plist *plist, const uint8_t *bytes, size_t size,
                      const struct rp_xml_visitor *visitor, struct rp_error *error);

/* It also refuses one that expands past the limit. */
int rp_plist_read_binary(struct rp_plist *plist, const uint8_t *bytes, size_t size,
                         struct rp_error *error);

#endif
