import { modelSuite } from "../support/model_suite.js";

modelSuite("copilot");
