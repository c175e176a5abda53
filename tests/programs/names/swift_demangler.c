/* Stands in for a Swift toolchain's library, and knows one symbol. */
#include <stdio.h>
#include <string.h>

size_t swift_demangle_getSimplifiedDemangledName(const char *symbol, char *name, size_t size);
size_t swift_demangle_getSimplifiedDemangledName(const char *symbol, char *name, size_t size)
{
    return strcmp(symbol, "$s4Shop4CartV8checkoutyyF") == 0
               ? (size_t)snprintf(name, size, "Cart.checkout()")
               : 0;
}
