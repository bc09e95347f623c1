// What the live view asks on its last row. A prompt has the keys until it is over.
import { type Line, widthOf } from "../pretty/text.ts";
import { visible } from "../util/text.ts";
import type { Key } from "./terminal.ts";

/** Something asked of the person. */
export interface Prompt {
  line(columns: number): Line;
  /** Takes a key, and returns whether it wants more. */
  press(key: Key): boolean;
}

/** Acts if the next key is `y`. */
export function confirmation(question: string, act: () => void): Prompt {
  return {
    line: () => [[visible(`${question} y/n`), "warn"]],
    press({ name }): boolean {
      if (name === "y") act();
      return false;
    },
  };
}

/** Takes a text. Enter sends it, and Escape drops it. */
export function textInput(label: string, send: (text: string) => void): Prompt {
  let typed: string[] = [];
  return {
    line(columns): Line {
      const shown = typed.slice(-columns).map(visible);
      while (shown.length > 0 && widthOf(label + shown.join("")) + 2 > columns) shown.shift();
      return [[`${label} `, "warn"], [`${shown.join("")}▏`]];
    },
    press({ name, text }): boolean {
      if (name === "enter") send(typed.join(""));
      else if (name === "backspace") typed.pop();
      else typed = name === "ctrl-u" ? [] : typed.concat([...text]);
      return name !== "enter" && name !== "escape";
    },
  };
}
