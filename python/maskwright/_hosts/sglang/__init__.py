"""SGLang's `--grammar-backend maskwright`."""
