/* dyld's list, which is empty unless a test defines its one image. */
#ifndef RP_TESTS_MACH_ON_LINUX_DYLD_H
#define RP_TESTS_MACH_ON_LINUX_DYLD_H

__attribute__((weak)) const void *only_image(void);

#define _dyld_image_count() (only_image ? 1U : 0U)
#define _dyld_get_image_header(index) only_image()

#endif
