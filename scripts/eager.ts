// Deno makes a file's code cache before it runs the file, so the cache holds only what V8 compiled
// at once, and each start compiles the rest again. V8 compiles a function at once if it stands in
// parentheses. Its flag --no-lazy would do the same to Deno's own code and to every library.
import { parseAst } from "rolldown/parseAst";

/** The parts of an ESTree node that matter here. */
interface Node {
  type: string;
  start: number;
  end: number;
  // deno-lint-ignore no-explicit-any
  [field: string]: any;
}

function childrenOf(node: Node): Node[] {
  return Object.values(node).flat().filter((child) => typeof child?.type === "string")
    .sort((a, b) => a.start - b.start || b.end - a.end);
}

/** A module with the same meaning, and with all of its functions but class members in parentheses. */
export function withEagerFunctions(code: string): string {
  const hoisted: string[] = [];
  const inside = (node: Node): string => {
    let text = "";
    let at = node.start;
    // The key and the value of `{ name }` are the same text.
    for (const child of childrenOf(node)) {
      if (child.start < at) continue;
      text += code.slice(at, child.start) + print(child, node);
      at = child.end;
    }
    return text + code.slice(at, node.end);
  };
  const isPlainFunction = ({ computed, start, end }: Node): boolean =>
    !computed && !/\bsuper\b|__proto__/.test(code.slice(start, end));
  const print = (node: Node, parent: Node): string => {
    if (node.type === "FunctionDeclaration" && parent.type === "Program") {
      // Without its name, which inside it would be a constant.
      const { name, start, end } = node.id;
      const rest = inside({ ...node, id: null, start: end });
      hoisted.push(`var ${name}=(${code.slice(node.start, start)}${rest});`);
      return "";
    }
    if (node.type === "Property" && node.method && isPlainFunction(node)) {
      const { async, generator } = node.value;
      const keyword = `${async ? "async " : ""}function${generator ? "*" : ""}`;
      return `${inside(node.key)}:(${keyword}${inside(node.value)})`;
    }
    const isMember = parent.type === "MethodDefinition" || parent.kind === "get" ||
      parent.kind === "set" || parent.method;
    return node.type.endsWith("FunctionExpression") && !isMember
      ? `(${inside(node)})`
      : inside(node);
  };
  const body = inside(parseAst(code) as unknown as Node);
  return hoisted.join("") + body;
}
