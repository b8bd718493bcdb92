# Writes the files in samples/ that only R can. Run from this folder: Rscript make_samples.R
d <- data.frame(
    dose = factor(c("low", "high", NA), levels = c("low", "high"), ordered = TRUE),
    town = c("Zürich", NA, "None"),
    count = c(1L, NA, 3L),
    y = c(0.1, NA, 2.5),
    ok = c(TRUE, FALSE, NA),
    day = as.Date(c("1970-01-02", NA, "1970-02-01")),
    at = as.POSIXct(c("1970-01-01 12:00", NA, "1970-01-03 00:00"), tz = "UTC")
)
saveRDS(d, "samples/frame.rds")
other <- data.frame(x = 1:2)
save(d, other, file = "samples/two.RData")
saveRDS(1:3, "samples/vector.rds")
