/* These small macros are used throughout the source. */
#ifndef RP_BASE_MACROS_H
#define RP_BASE_MACROS_H

#define RP_COUNT(array) (sizeof(array) / sizeof *(array))
#define RP_MIN(a, b) ((a) < (b) ? (a) : (b))
#define RP_MAX(a, b) ((a) > (b) ? (a) : (b))
#define RP_FROM_LITTLE_ENDIAN(bits, number)                                                        \
    (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? (number) : __builtin_bswap##bits(number))
#define RP_KIB ((size_t)1024)
#define RP_MIB (1024 * RP_KIB)
#define RP_PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))
#define RP_EXPORT __attribute__((visibility("default")))

#endif
