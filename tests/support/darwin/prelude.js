// Put before the bundle, this gives it Darwin's rules on Linux. `MAC` is the directory with the
// machine's state: `hostname`, `boot`, and `sandbox`, which holds how ps is refused.
{
  const MAC = "%MAC%";
  const { Command, dlopen, kill, readTextFileSync } = Deno;
  const state = (name) => readTextFileSync(`${MAC}/${name}`).trim();
  Deno.build = { ...Deno.build, os: "darwin" };
  Deno.hostname = () => state("hostname");

  for (const name of ["readTextFileSync", "readLinkSync", "readDirSync", "statSync", "openSync"]) {
    const real = Deno[name];
    Deno[name] = (path, ...rest) => {
      if (String(path).startsWith("/proc")) throw new Deno.errors.NotFound(`${path} (os error 2)`);
      return real(path, ...rest);
    };
  }

  Deno.Command = class extends Command {
    constructor(program, options) {
      const imitated = { "/bin/ps": "ps", "/usr/sbin/sysctl": "sysctl" }[program];
      if (imitated === "ps" && state("sandbox") === "exec") {
        throw new Deno.errors.PermissionDenied("Operation not permitted (os error 1)");
      }
      super(imitated ? `${MAC}/${imitated}` : program, options);
    }
  };

  // launchd reaps an orphan at once, and the first process of a container may never.
  Deno.kill = (pid, signal) => {
    kill(pid, signal);
    if (signal === 0 && pid > 0 && /\) Z /.test(readTextFileSync(`/proc/${pid}/stat`))) {
      throw new Deno.errors.NotFound("ESRCH");
    }
  };

  // Darwin numbers RLIMIT_NOFILE 8, and refuses a soft limit above OPEN_MAX.
  Deno.dlopen = (name, wanted) => {
    if (name !== "libSystem.B.dylib") throw new Error(`Cannot open ${name}`);
    const { symbols } = dlopen("libc.so.6", wanted);
    return {
      symbols: {
        ...symbols,
        getrlimit: (resource, limits) => resource === 8 ? symbols.getrlimit(7, limits) : -1,
        setrlimit: (resource, limits) =>
          resource === 8 && limits[0] <= 10240n ? symbols.setrlimit(7, limits) : -1,
      },
    };
  };
}
