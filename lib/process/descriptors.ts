// Deno has no calls for inherited descriptors, so this goes through the C library.
import { attempt, namesIn } from "../util/files.ts";

const F_GETFD = 1;
const FD_CLOEXEC = 1;
const LIBC = ["libc.so.6", "libSystem.B.dylib", "libc.so"];
const SYMBOLS = {
  fcntl: { parameters: ["i32", "i32"], result: "i32" },
  close: { parameters: ["i32"], result: "i32" },
} as const;

/**
 * Closes the descriptors above 2 that this process inherited, such as the lock of `flock FILE rouse
 * deliver`. They are those without close-on-exec, which the runtime sets on all of its own. A shell
 * could only name those up to 9.
 */
export function closeInheritedDescriptors(): void {
  const libc = LIBC.values().map((name) => attempt(() => Deno.dlopen(name, SYMBOLS).symbols)).find(
    Boolean,
  );
  for (const fd of namesIn("/dev/fd").map(Number).filter((fd) => fd > 2)) {
    // The listing's own descriptor is closed by now, and gives -1, which has every bit set.
    if (libc && (libc.fcntl(fd, F_GETFD) & FD_CLOEXEC) === 0) libc.close(fd);
  }
}
