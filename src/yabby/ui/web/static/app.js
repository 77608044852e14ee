// For the pages that need nothing of their own.

import { follow } from "./page.js";

follow();
