# Expressions that read the same in R and in a spec, with R's label and value for each.
d <- data.frame(x = c(2.5, -1, NA, 0, 7.25, 3.5), g = c("b", "a", "c", NA, "a", "b"), k = c(10, 20, 20, 30, 10, 30))
texts <- c(
  "-2^2", "2^-1", "2^3^2", "-7 %% 3", "7 %/% -2", "1:4 * 2", "x %% 2", "x/k - 1e5", "x*1e-4 + .5", "0.0001 + 100000 + 123456",
  "x > 1 & k < 25", "x > 1 | k == 20", "!x > 1", "x > 1 & FALSE", "NA | TRUE", "!is.na(x) & x != 0",
  "g == 'a'", "g != \"b\"", "g %in% c('a', 'c')", "x %in% c(0, NA)", "g > 'a'", "k == '20'",
  "log(k)", "log(k, 2)", "log(k, base=3)", "log2(k) + log10(k) + log1p(k)", "exp(x)", "sqrt(abs(x))",
  "round(x)", "round(x, 1)", "round(c(0.15, 0.25, 0.35, 2.675, -0.5), 1)", "round(1234.5, -2)", "floor(x)", "ceiling(x)",
  "ifelse(x > 1, k, -k)", "ifelse(x > 1, 'big', 'small')", "ifelse(k > 10, g, NA)", "pmin(x, 3)", "pmax(x, k/10, na.rm=TRUE)",
  "mean(x)", "mean(x, na.rm=TRUE)", "median(k)", "sd(k)", "rank(k)", "scale(x)", "scale(k, center=FALSE)",
  "cut(x, c(-1, 0, 3, Inf))", "cut(x, c(-1, 0, 3, 8), include.lowest=TRUE)", "cut(k, 3)", "cut(k, c(10, 20, 30), right=FALSE)",
  "cut(k, c(0, 15, 30), labels=c('low', 'high'))", "factor(k, labels=c('s', 'm', 'l'))", "as.numeric(factor(k))",
  "as.numeric(factor(g, levels=c('c', 'b', 'a')))", "as.numeric(relevel(factor(g), 'b'))", "as.numeric(x > 1)",
  "ordered(g, levels=c('c', 'b', 'a')) > 'c'", "as.numeric(c('1.5', '2'))",
  "pnorm(-37)", "pnorm(40, lower.tail=FALSE, log.p=TRUE)", "qnorm(1e-20, 5, 2)", "dnorm(x, sd=2)", "pt(3, 7)", "qt(0.99, 2.5)",
  "pt(1, 10, ncp=2)", "dt(1, 3, log=TRUE)", "pchisq(900, 3, lower.tail=FALSE)", "qchisq(0.5, 4)", "df(2, 3, 9)", "qf(0.95, 3, 20)",
  "dbinom(0:3, 10, 0.3)", "qbinom(c(0, 0.5, 1), 10, 0.3)", "ppois(2, 3.5)", "dpois(2, lambda=1)", "dgeom(0:2, 0.2)", "qgeom(0.9, 0.2)",
  "pexp(1, 3)", "qunif(0.2, 1, 5)", "plnorm(2, 1, 0.5)", "pgamma(2, 3, 2)", "dgamma(2, 3, scale=2)", "qbeta(0.1, 2, 5)",
  "pweibull(2, 1.5, 3)", "qcauchy(0.9, 1, 2)"
)
lines <- sapply(texts, function(text) {
  call <- str2lang(text)
  value <- eval(call, d)
  value <- if (is.factor(value)) as.character(value) else as.vector(value)
  case <- list(text = jsonlite::unbox(text), label = jsonlite::unbox(deparse(call, 500)), value = value)
  jsonlite::toJSON(case, digits = I(15), na = "null")
})
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "tests/reference/expressions.json")
