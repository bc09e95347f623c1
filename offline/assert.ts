// Stands in for the part of `@std/assert` that the tests use, where JSR is out of reach.
import node from "node:assert/strict";

export function assert(value: unknown, message?: string): asserts value {
  node.ok(value, message ?? "Expected a truthy value");
}
type Check<A, B> = (actual: A, expected: B, message?: string) => void;
export const assertEquals: Check<unknown, unknown> = node.deepEqual;
export const assertNotEquals: Check<unknown, unknown> = node.notDeepEqual;
export const assertMatch: Check<string, RegExp> = node.match;

export function assertStringIncludes(actual: string, part: string, message?: string): void {
  assert(actual.includes(part), message ?? `Expected "${actual}" to contain "${part}"`);
}

type ErrorClass = new (...args: never[]) => Error;

function expectError(error: unknown, type?: ErrorClass, part?: string): unknown {
  if (type && !(error instanceof type)) throw error;
  if (part) assertStringIncludes((error as Error).message, part);
  return error;
}

export function assertThrows(run: () => unknown, type?: ErrorClass, part?: string): unknown {
  try {
    run();
  } catch (error) {
    return expectError(error, type, part);
  }
  node.fail("Expected the function to throw");
}

export function assertRejects(
  run: () => Promise<unknown>,
  type?: ErrorClass,
  part?: string,
): Promise<unknown> {
  return run().then(() => node.fail("Expected a rejection"), (e) => expectError(e, type, part));
}
