# Seeded random formulas on simulated data, each with the names and a fingerprint of R's model matrix.
library(splines)
set.seed(11)
n <- 48
d <- data.frame(
  y = round(rnorm(n), 2), x = round(runif(n, 1, 9), 2), z = round(rnorm(n), 2), k = pmin(rpois(n, 1.2), 6),
  a = sample(c("p", "q"), n, TRUE), b = sample(c("u", "v", "w"), n, TRUE), I = sample(0:1, n, TRUE),
  t = sample(c(TRUE, FALSE), n, TRUE), r = sample(1:4, n, TRUE), `body mass` = round(runif(n, 50, 90)),
  check.names = FALSE
)
write.csv(d, "tests/reference/data/simulated-formulas.csv", row.names = FALSE)

atoms <- c(
  "x", "z", "a", "b", "a", "b", "I", "t", "`body mass`", "factor(r)", "ordered(r)", "log(x)", "I(x^2)", "I(z/2 - 1)",
  "poly(x, 2)", "poly(z, 1)", "poly(z, 2, raw = TRUE)", "bs(x, df = 4)", "ns(z, df = 2)", "scale(z)", "I(x > 5)",
  "cut(x, 3)", "ns(k, df = 4)", "bs(k, df = 6)", "bs(x, knots = c(3, 6), degree = 2)", "relevel(factor(b), \"w\")"
)
draw <- function(depth) {
  if (depth == 0 || runif(1) < 0.2) return(sample(atoms, 1))
  operator <- sample(c("+", "*", ":", "/", "%in%", "-", "^"), 1, prob = c(6, 3, 3, 1.5, 1, 1, 0.7))
  if (operator == "^") return(sprintf("(%s)^%d", paste(sample(unique(atoms), 3), collapse = " + "), sample(2:3, 1)))
  side <- function() { part <- draw(depth - 1); if (runif(1) < 0.5) sprintf("(%s)", part) else part }
  paste(side(), operator, side())
}
cases <- list()
while (length(cases) < 300) {
  text <- paste0("y ~ ", sample(c("", "0 + "), 1, prob = c(5, 1)), draw(sample(1:3, 1)), sample(c("", " - 1"), 1, prob = c(7, 1)))
  x <- suppressWarnings(model.matrix(as.formula(text), d))
  if (ncol(x) %in% 1:30) cases[[text]] <- list(names = I(colnames(x)), sums = I(unname(colSums(x * sin(1:n)))))
}
lines <- sprintf("%s: %s", sapply(names(cases), jsonlite::toJSON, auto_unbox = TRUE), sapply(cases, jsonlite::toJSON, digits = I(11)))
writeLines(c("{", paste(lines, collapse = ",\n"), "}"), "tests/reference/model_matrix.json")
