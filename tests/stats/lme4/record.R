# Writes rows.csv, a small made-up experiment, and what lme4 makes of it. Run it in this folder: Rscript record.R
library(lme4)
set.seed(1)

rows <- expand.grid(region = 1:6, observer = 1:10, image = 1:12)
own_region <- (rows$image - 1) * 6 + rows$region
rows$saliency <- round(rnorm(72), 2)[own_region]
rows$log_area <- round(rnorm(72), 2)[own_region]
rows$group <- as.integer(rows$observer > 6)
intercepts <- rnorm(10, 0, 0.7)[rows$observer] + rnorm(12, 0, 0.6)[rows$image] + rnorm(72, 0, 0.9)[own_region]
log_odds <- intercepts - 0.3 + (0.6 + 0.5 * rows$group) * rows$saliency + 0.8 * rows$log_area
rows$fixated <- rbinom(nrow(rows), 1, plogis(log_odds))
rows$log_dwell <- ifelse(rows$fixated == 1, round(5.5 + 0.4 * log_odds + rnorm(nrow(rows), 0, 0.5), 2), NA)
is_kept <- runif(120) < 0.8
rows <- rows[is_kept[(rows$image - 1) * 10 + rows$observer], ]
write.csv(rows, "rows.csv", row.names = FALSE, quote = FALSE)

terms <- "~ saliency * group + log_area + (1|observer) + (1|image) + (1|image:region)"
models <- list(
  fixated = glmer(paste("fixated", terms), rows, binomial),
  log_dwell = lmer(paste("log_dwell", terms), rows)
)
record <- function(outcome) {
  coefficients <- coef(summary(models[[outcome]]))
  deviations <- as.data.frame(VarCorr(models[[outcome]]))
  data.frame(
    outcome = outcome,
    term = c(rownames(coefficients), deviations$grp),
    estimate = signif(c(coefficients[, 1], deviations$sdcor), 6),
    se = signif(c(coefficients[, 2], rep(NA, nrow(deviations))), 6)
  )
}
write.csv(do.call(rbind, lapply(names(models), record)), "fitted.csv", row.names = FALSE, quote = FALSE)
