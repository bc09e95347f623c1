// The slow tests have the rest.
import { assertEquals } from "@std/assert";
import { fleetTest, ofType } from "../support/fleet.js";

fleetTest("the same map again runs only what is missing or dead", async (fleet) => {
  const script = `text=$(sed 's/.*"text":"\\([^"]*\\)".*/\\1/'); echo "$text" >>ran
    [ "$text" != "<bad>" ] || [ -e mended ] && echo "$text"`;
  const map = async (input) => {
    const args = [
      "map",
      "m",
      "<{}>",
      "--items",
      "-",
      "--max-attempts",
      "1",
      "--",
      "sh",
      "-c",
      script,
    ];
    const { code, items } = await fleet.run(args, { input });
    return [
      code,
      ...ofType(items, "MapResult").map((it) => `${it.item} ${it.state} ${it.text}`).sort(),
    ];
  };
  const twice = ["$& {} done <$& {}>", "$& {} done <$& {}>"];
  assertEquals(await map("\ufeff$& {}\r\n\r\nbad \r\n$& {}\nold"), [
    1,
    ...twice,
    "bad dead null",
    "old done <old>",
  ]);
  fleet.write("mended");
  fleet.write("ran");
  assertEquals(await map("new\nbad\n$& {}\n$& {}\n"), [
    0,
    ...twice,
    "bad done <bad>",
    "new done <new>",
  ]);
  assertEquals(fleet.read("ran").trim().split("\n").sort(), ["<bad>", "<new>"]);
});
