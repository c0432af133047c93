SELECT count(*) AS orders FROM "Order"
