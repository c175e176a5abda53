/*
 * This finds each copy of librumprof in the process, whatever it exports, and each OS implements it
 * in its own folder. librumprof-service calls it as it starts, on the app's thread.
 */
#ifndef RP_BASE_COPIES_H
#define RP_BASE_COPIES_H

#include <stdint.h>

/* Later releases may only append to these. */
enum rp_copy_function {
    RP_COPY_APP_IDENTITY, /* rp_app_identity_describe */
    RP_COPY_APP_OPTIONS,  /* rp_app_options_visit */
    RP_COPY_FUNCTION_COUNT
};

/* Gives the address of that function in each copy that has it. */
void rp_copies_visit(enum rp_copy_function function,
                     void (*visit)(void *context, uintptr_t address), void *context);

#endif
