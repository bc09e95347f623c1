import { attempt, namesIn } from "./files.ts";

const F_GETFD = 1;
const FD_CLOEXEC = 1;
const LIBC = ["libc.so.6", "libSystem.B.dylib", "libc.so"];

/**
 * Closes the descriptors above 2 that this process inherited, such as the lock of `flock FILE rouse
 * deliver`. They are those without close-on-exec, which the runtime sets on all of its own. Deno has
 * no call for this, and a shell can only name descriptors up to 9.
 */
export function closeInheritedDescriptors(): void {
  const symbols = {
    fcntl: { parameters: ["i32", "i32"], result: "i32" },
    close: { parameters: ["i32"], result: "i32" },
  } as const;
  for (const name of LIBC) {
    const libc = attempt(() => Deno.dlopen(name, symbols));
    if (!libc) continue;
    for (const fd of namesIn("/dev/fd").map(Number).filter((fd) => fd > 2)) {
      // The listing's own descriptor is closed by now, and gives -1, which has every bit set.
      if ((libc.symbols.fcntl(fd, F_GETFD) & FD_CLOEXEC) === 0) libc.symbols.close(fd);
    }
    return libc.close();
  }
}
