#include "flags/edit/edit.h"

#include <errno.h>
#include <plist/plist.h>
#include <stdlib.h>

#include "flags/plist_formats.h"

static const char empty_xml[] = RP_XML_OPENING RP_XML_CLOSING;

static plist_t new_value(enum rp_flag flag, double value)
{
    switch (rp_flag_table[flag].type) {
    case RP_FLAG_BOOLEAN:
        return plist_new_bool(value != 0);
    case RP_FLAG_INTEGER:
        return plist_new_uint((uint64_t)value);
    default:
        return plist_new_real(value);
    }
}

static void append_changed_binary(plist_t root, const struct rp_flag_changes *changes,
                                  struct rp_buffer *edited)
{
    for (enum rp_flag flag = 0; flag < RP_FLAG_COUNT; flag++) {
        const char *key = rp_flag_table[flag].key;
        if (changes->set.is_set[flag])
            plist_dict_set_item(root, key, new_value(flag, changes->set.values[flag]));
        else if (changes->is_removed[flag])
            plist_dict_remove_item(root, key);
    }
    char *bytes = NULL;
    uint32_t size = 0;
    plist_to_bin(root, &bytes, &size);
    if (bytes)
        rp_buffer_append(edited, bytes, size);
    edited->failed |= !bytes;
    free(bytes);
}

/* libplist stores as a float what fits one, and that is read as its shortest decimal. */
static bool stands_for(double read, double value)
{
    return read == value || ((float)value == value && (float)read == value);
}

/* Reads the result as a host will, since a write that did not take must not pass for done. */
static int check_edit(const struct rp_buffer *edited, const char *name,
                      const struct rp_flag_changes *changes, struct rp_error *error)
{
    struct rp_flag_layer layer = {0};
    struct rp_error cause;
    if (edited->failed)
        return rp_fail(error, -ENOMEM, "out of memory while changing %s", name);
    int result =
        rp_flag_plist_parse(edited->data, edited->size, "the result", &layer, NULL, &cause);
    if (result != 0)
        return rp_fail(error, result, "cannot change %s: %s", name, cause.message);
    for (enum rp_flag flag = 0; flag < RP_FLAG_COUNT; flag++)
        if (changes->set.is_set[flag]
                ? !layer.is_set[flag] || !stands_for(layer.values[flag], changes->set.values[flag])
                : changes->is_removed[flag] && layer.is_set[flag])
            return rp_fail(error, -EBADMSG,
                           "cannot change %s in %s, which spells it oddly or twice",
                           rp_flag_table[flag].key, name);
    return 0;
}

int rp_flag_plist_edit(const void *bytes, size_t size, const char *name,
                       const struct rp_flag_changes *changes, struct rp_buffer *edited,
                       struct rp_error *error)
{
    if (!bytes) {
        bytes = empty_xml;
        size = sizeof empty_xml - 1;
    }
    /* Only what has passed our limits is safe to give to libplist. */
    int result = rp_flag_plist_parse(bytes, size, name, &(struct rp_flag_layer){0}, NULL, error);
    if (result != 0)
        return result;
    if (rp_plist_is_binary(bytes, size)) {
        plist_t root = NULL;
        plist_from_bin(bytes, (uint32_t)size, &root);
        if (!root)
            return rp_fail(error, -EBADMSG, "%s holds a value that cannot be written back", name);
        append_changed_binary(root, changes, edited);
        plist_free(root);
    } else {
        rp_plist_splice_xml(bytes, size, changes, edited);
    }
    return check_edit(edited, name, changes, error);
}
