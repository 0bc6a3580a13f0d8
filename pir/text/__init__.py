"""The text form of programs. The parser is loaded on first use, since lark is slow to import."""
