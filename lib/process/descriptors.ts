// A detached owner's descriptors. Deno has no calls for this, so it goes through the C library.
import { attempt, namesIn } from "../util/files.ts";

const F_GETFD = 1;
const FD_CLOEXEC = 1;
const F_DUPFD_CLOEXEC = 1030;
const LIBC = ["libc.so.6", "libSystem.B.dylib", "libc.so"];
const SYMBOLS = {
  fcntl: { parameters: ["i32", "i32"], result: "i32" },
  duplicate: { name: "fcntl", parameters: ["i32", "i32", "i32"], result: "i32", nonblocking: true },
  close: { parameters: ["i32"], result: "i32" },
} as const;

// Linux rounds it up to 2,048.
const ROOM = 1024;

type Libc = Deno.DynamicLibrary<typeof SYMBOLS>["symbols"];

/**
 * Closes the descriptors above 2 that this process inherited, such as the lock of `flock FILE rouse
 * deliver`. They are those without close-on-exec, which the runtime sets on all of its own. A shell
 * could only name those up to 9.
 */
function closeInherited(libc: Libc): void {
  for (const fd of namesIn("/dev/fd").map(Number).filter((fd) => fd > 2)) {
    // The listing's own descriptor is closed by now, and gives -1, which has every bit set.
    if ((libc.fcntl(fd, F_GETFD) & FD_CLOEXEC) === 0) libc.close(fd);
  }
}

/**
 * Linux doubles the table of descriptors whenever it is full, and a process with threads then stands
 * still for some 10 ms. This has it grow once, on another thread, before there are locks to take.
 */
async function makeRoom(libc: Libc): Promise<void> {
  const fd = await libc.duplicate(0, F_DUPFD_CLOEXEC, ROOM);
  if (fd >= 0) libc.close(fd);
}

/** Lets go of the caller's descriptors, and makes room for those of many agents. */
export function prepareDescriptors(): void {
  for (const name of LIBC) {
    const libc = attempt(() => Deno.dlopen(name, SYMBOLS).symbols);
    if (!libc) continue;
    closeInherited(libc);
    if (Deno.build.os === "linux") makeRoom(libc);
    return;
  }
}
