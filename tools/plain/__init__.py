"""Plain Python for the front end that captures it: what its benchmark times, and its fuzzer."""
