import { modelSuite } from "../support/model_suite.ts";

modelSuite("acp");
