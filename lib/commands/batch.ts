// Batch files: one message a line.
import * as z from "zod/mini";
import { resolveAddress } from "../../schemas/address.ts";
import { badInput, causeOf, RouseError } from "../../schemas/error.ts";
import { token } from "../../schemas/fields.ts";
import { MAX } from "../../schemas/sizes.ts";
import { validate } from "../../schemas/validate.ts";
import type { Context } from "../delivery/context.ts";
import { readText } from "../process/text_file.ts";
import type { Letter } from "../store/sending.ts";
import { checkVerified, inputSource, makeLetter, type SendRequest } from "./sending.ts";

const LINE = z.strictObject({
  to: z.string(),
  text: z.string(),
  key: z.nullish(token()),
  id: z.nullish(token()),
});

const SHAPE = 'Each line is one object, like {"to":"a","text":"hi"}.';

function parseJson(line: string): unknown {
  try {
    return JSON.parse(line);
  } catch (error) {
    throw badInput("bad_batch", `It is not JSON (${causeOf(error)}). ${SHAPE}`);
  }
}

/** The letters of a batch file, all checked. An error names its line. */
export async function readBatch(
  context: Context,
  request: SendRequest,
  path: string,
): Promise<Letter[]> {
  checkVerified(context, request);
  const source = { ...inputSource(context, "batch file", path), maxLines: MAX.batchLines };
  const lines = (await readText(source, MAX.batchFile, context.ending)).split(/\r*\n/);
  const addresses = new Map<string, string>();
  const letters: Letter[] = [];
  for (let number = 1; number <= lines.length; number++) {
    // This also takes away the byte-order marks of files that were joined.
    const line = lines[number - 1]!.trim();
    if (line === "") continue;
    try {
      const json = parseJson(line);
      const checked = validate(LINE, json);
      if ("problem" in checked) {
        checkVerified(context, { verified: (json as SendRequest | null)?.verified === true });
        throw badInput("bad_batch", `${checked.problem} ${SHAPE}`);
      }
      const { data } = checked;
      if (!addresses.has(data.to)) {
        addresses.set(data.to, resolveAddress(context.caller.address, data.to));
      }
      data.to = addresses.get(data.to)!;
      const letter = await makeLetter(context, request, data);
      letter.line = number;
      letters.push(letter);
    } catch (error) {
      if (!(error instanceof RouseError)) throw error;
      const message = `Batch line ${number}: ${error.message} Nothing was queued.`;
      throw new RouseError(error.code, message, { status: error.status });
    }
  }
  if (letters.length === 0) context.note?.(`${source.what} is empty, so nothing was queued.`);
  return letters;
}
