# Totals the cases in logs of test programs, each of which ends "Test Passed." or "Test Failed.".
# A program that names no cases is one case, and a failure outside every case is one more.

/\[ RUN      \]/ { failed += running; blamed += running; running = named = 1 }
running && /\[       OK \]/ { passed++; running = 0 }
running && /\[  SKIPPED \]/ { skipped++; running = 0 }

# pytest's last line
/^=* ?[0-9]+ (passed|failed|skipped|error).* in [0-9.]+s/ {
  named = 1
  for (i = 2; i <= NF; i++) {
    if ($i ~ /^passed/) passed += $(i - 1)
    if ($i ~ /^skipped/) skipped += $(i - 1)
    if ($i ~ /^(failed|error)/) { failed += $(i - 1); blamed = 1 }
  }
}

/^Test (Passed|Failed)\.$/ {
  if (running || (/Failed/ && !blamed)) failed++
  else if (!named) passed++
  running = named = blamed = 0
}

END { printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped }
