import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.*;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;

/** Load NAMESRV MESSAGES TOPIC...: for each topic, prints the rate of 16 threads sending 1 KiB, and of draining that. */
public class Load {
    public static void main(String[] arguments) throws Exception {
        int messages = Integer.parseInt(arguments[1]);
        DefaultMQProducer producer = new DefaultMQProducer("load");
        producer.setNamesrvAddr(arguments[0]);
        producer.setSendMsgTimeout(30_000);
        producer.start();
        for (int round = 2; round < arguments.length; round++) {
            String topic = arguments[round];
            System.out.println("rates " + send(producer, topic, messages) + " " + drain(arguments[0], topic, messages));
        }
        Runtime.getRuntime().halt(0);
    }

    static double send(DefaultMQProducer producer, String topic, int messages) throws Exception {
        byte[] body = new byte[1024];
        AtomicInteger left = new AtomicInteger(messages);
        Callable<Void> sender = () -> {
            while (left.getAndDecrement() > 0) producer.send(new Message(topic, body));
            return null;
        };
        long began = System.nanoTime();
        for (Future<Void> thread : Executors.newFixedThreadPool(16).invokeAll(java.util.Collections.nCopies(16, sender))) thread.get();
        return messages * 1e9 / (System.nanoTime() - began);
    }

    /** From the first message to the last, so that the consumer's start does not count. */
    static double drain(String namesrv, String topic, int messages) throws Exception {
        DefaultMQPushConsumer consumer = new DefaultMQPushConsumer("drain-" + topic);
        consumer.setNamesrvAddr(namesrv);
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        consumer.subscribe(topic, "*");
        CountDownLatch left = new CountDownLatch(messages);
        AtomicLong began = new AtomicLong();
        consumer.registerMessageListener((MessageListenerConcurrently) (batch, context) -> {
            if (began.get() == 0) began.compareAndSet(0, System.nanoTime());
            batch.forEach(message -> left.countDown());
            return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
        });
        consumer.start();
        left.await();
        double rate = messages * 1e9 / (System.nanoTime() - began.get());
        consumer.shutdown();
        return rate;
    }
}
